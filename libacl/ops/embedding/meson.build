sources += files('bag.c', 'renorm.c')
kernel_sources += files('kernels.c')
