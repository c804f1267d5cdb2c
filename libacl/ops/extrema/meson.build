sources += files('clamp.c', 'running.c')
kernel_sources += files('kernels.c')
