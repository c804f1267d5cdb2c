sources += files(
  'cross.c',
  'distance.c',
  'matrices.c',
  'qr.c',
  'reflectors.c',
  'square.c',
  'svd.c',
  'trace.c',
  'triangular.c',
)
kernel_sources += files('distance_kernels.c')
