sources += files(
  'allocations.c',
  'bad_addresses.c',
  'double_map.c',
  'pool_blocks.c',
  'protection.c',
  'regions.c',
  'written.c',
)
