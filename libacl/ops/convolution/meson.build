sources += files(
  'convolution.c',
  'correlate.c',
  'depthwise.c',
  'forms.c',
  'integers.c',
  'patches.c',
  'products.c',
  'single.c',
  'unfold.c',
)
kernel_sources += files('kernels.c')
