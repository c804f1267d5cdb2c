sources += files(
  'convolution.c',
  'correlate.c',
  'depthwise.c',
  'folds.c',
  'forms.c',
  'integers.c',
  'patches.c',
  'planes.c',
  'products.c',
  'quads.c',
  'single.c',
  'sweeps.c',
  'unfold.c',
  'winograd.c',
)
kernel_sources += files(
  'kernels.c',
  'lane_kernels.c',
  'plane_kernels.c',
  'quad_kernels.c',
  'sweep_kernels.c',
  'winograd_kernels.c',
)
