sources += files(
  'continuous.c',
  'discrete.c',
  'draw.c',
  'dropout.c',
  'masks.c',
  'multinomial.c',
)
kernel_sources += files('kernels.c')
