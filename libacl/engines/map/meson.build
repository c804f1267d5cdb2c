call_sources += files('copy.c', 'loop.c', 'map.c', 'named.c', 'relayout.c', 'stage.c', 'table.c')
kernel_sources += files('arithmetic_kernels.c', 'convert_kernels.c', 'copy_kernels.c')
