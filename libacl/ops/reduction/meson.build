sources += files('sum.c')
