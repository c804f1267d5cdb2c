sources += files('round.c')
kernel_sources += files('kernels.c')
