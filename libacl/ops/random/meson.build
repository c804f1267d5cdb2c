sources += files(
  'byte_mask.c',
  'continuous.c',
  'discrete.c',
  'draw.c',
  'dropout.c',
  'multinomial.c',
)
kernel_sources += files('kernels.c')
