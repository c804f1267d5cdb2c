sources += files('matmul.c', 'sums.c')
