sources += files('advance.c', 'fused.c', 'paged.c', 'quantize.c', 'scatter.c', 'slots.c')
kernel_sources += files('kernels.c')
