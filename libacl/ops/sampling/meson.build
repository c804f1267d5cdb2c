sources += files('filter.c', 'nucleus.c', 'sample.c')
kernel_sources += files('kernels.c')
