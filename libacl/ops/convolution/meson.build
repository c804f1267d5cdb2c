sources += files(
  'convolution.c',
  'correlate.c',
  'depthwise.c',
  'forms.c',
  'integers.c',
  'patches.c',
  'planes.c',
  'products.c',
  'single.c',
  'sweeps.c',
  'unfold.c',
  'winograd.c',
)
kernel_sources += files(
  'kernels.c',
  'lane_kernels.c',
  'plane_kernels.c',
  'sweep_kernels.c',
  'winograd_kernels.c',
)
