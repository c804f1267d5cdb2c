sources += files('geometry.c', 'masks.c', 'pools.c', 'windows.c')
