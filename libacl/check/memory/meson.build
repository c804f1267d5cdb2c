sources += files(
  'allocations.c',
  'bad_addresses.c',
  'double_map.c',
  'graph_blocks.c',
  'in_turn.c',
  'pinned_blocks.c',
  'pool_blocks.c',
  'pool_changes.c',
  'protection.c',
  'regions.c',
  'written.c',
)
