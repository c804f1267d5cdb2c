sources += files('matmul.c')
