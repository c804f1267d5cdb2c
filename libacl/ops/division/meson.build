sources += files('divide.c')
kernel_sources += files('kernels.c')
