sources += files('cell.c', 'layer.c', 'recurrence.c', 'single.c')
kernel_sources += files('kernels.c')
sources += files('delta_rule.c')
kernel_sources += files('delta_kernels.c')
