sources += files('convolution.c', 'correlate.c', 'depthwise.c', 'patches.c', 'products.c', 'unfold.c')
