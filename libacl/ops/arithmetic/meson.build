sources += files('abs.c', 'add.c', 'single.c')
kernel_sources += files('kernels.c')
