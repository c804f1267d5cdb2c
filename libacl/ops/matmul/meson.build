sources += files('matmul.c', 'quantized.c', 'single.c', 'sums.c')
