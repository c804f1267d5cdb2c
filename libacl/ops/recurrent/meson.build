sources += files('layer.c', 'recurrence.c', 'single.c')
kernel_sources += files('kernels.c')
