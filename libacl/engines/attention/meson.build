sources += files('backward.c', 'forward.c', 'problem.c', 'tiles.c')
kernel_sources += files('few_kernels.c', 'kernels.c')
