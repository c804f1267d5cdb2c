sources += files('rotary.c')
kernel_sources += files('kernels.c')
