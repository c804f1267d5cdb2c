sources += files('cumulative.c', 'extreme.c', 'norm.c', 'sum.c', 'variance.c')
kernel_sources += files('find_kernels.c', 'norm_kernels.c', 'scan_kernels.c')
