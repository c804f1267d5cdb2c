sources += files('indices.c')
kernel_sources += files('kernels.c')
