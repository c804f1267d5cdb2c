sources += files('geometry.c', 'masks.c', 'pools.c', 'windows.c')
kernel_sources += files('kernels.c')
