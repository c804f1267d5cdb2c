sources += files('complex.c', 'logit.c', 'pow.c', 'single.c')
kernel_sources += files(
  'erf_kernels.c',
  'exp_kernels.c',
  'pow_kernels.c',
  'special_kernels.c',
  'trig_kernels.c',
)
