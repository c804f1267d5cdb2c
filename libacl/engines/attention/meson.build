sources += files('backward.c', 'forward.c', 'problem.c', 'tiles.c')
kernel_sources += files('decode_kernels.c', 'kernels.c')
