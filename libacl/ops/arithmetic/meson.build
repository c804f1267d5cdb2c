sources += files('abs.c', 'add.c')
kernel_sources += files('kernels.c')
