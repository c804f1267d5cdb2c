kernel_sources += files('few_kernels.c', 'kernels.c')
