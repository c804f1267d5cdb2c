sources += files('geometry.c', 'masks.c', 'pools.c', 'single.c', 'windows.c')
kernel_sources += files('kernels.c')
