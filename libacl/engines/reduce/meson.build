sources += files('pass.c', 'reduce.c')
kernel_sources += files('extreme_kernels.c', 'sum_kernels.c')
