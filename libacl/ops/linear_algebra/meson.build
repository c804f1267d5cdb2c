sources += files('triangular.c')
