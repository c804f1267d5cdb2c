sources += files('double_map.c', 'pool_blocks.c', 'protection.c', 'regions.c', 'written.c')
