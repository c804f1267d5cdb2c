sources += files('compare.c', 'nan_to_num.c', 'sign_bits.c', 'where.c')
kernel_sources += files('bitwise_kernels.c', 'compare_kernels.c', 'where_kernels.c')
