sources += files('matmul.c', 'quantized.c', 'sums.c')
