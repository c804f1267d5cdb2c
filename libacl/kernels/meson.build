kernel_sources += files('arithmetic.c', 'convert.c', 'copy.c')
