sources += files('abs.c', 'add.c', 'single.c', 'stride_add.c')
kernel_sources += files('kernels.c')
