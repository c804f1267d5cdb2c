sources += files('dropout.c', 'masked.c', 'softmax.c')
kernel_sources += files('f64_kernels.c', 'kernels.c')
