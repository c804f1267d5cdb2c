sources += files(
  'gated.c',
  'gelu.c',
  'log_sigmoid.c',
  'rectifier.c',
  'single.c',
  'slopes.c',
  'swish.c',
)
kernel_sources += files('kernels.c', 'smooth_kernels.c')
