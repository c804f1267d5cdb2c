sources += files('dynamic.c', 'quantizer.c', 'static.c', 'terms.c')
kernel_sources += files('kernels.c')
