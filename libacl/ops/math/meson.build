sources += files('pow.c')
