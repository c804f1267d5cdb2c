sources += files('convolution.c', 'correlate.c', 'depthwise.c', 'products.c', 'unfold.c')
sources += files('integers.c', 'patches.c')
