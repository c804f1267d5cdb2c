sources += files(
  'finalize.c',
  'gating.c',
  'groups.c',
  'init_routing.c',
  'permute.c',
  'placement.c',
  'positions.c',
  'routing_map.c',
  'rows.c',
)
kernel_sources += files('kernels.c')
