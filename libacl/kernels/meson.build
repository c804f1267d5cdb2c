kernel_sources += files('move.c')
