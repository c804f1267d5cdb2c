sources += files(
  'cross.c',
  'distance.c',
  'euclid.c',
  'matrices.c',
  'qr.c',
  'reflectors.c',
  'square.c',
  'svd.c',
  'trace.c',
  'triangular.c',
)
kernel_sources += files('distance_kernels.c', 'euclid_kernels.c')
