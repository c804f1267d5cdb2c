sources += files('matmul.c', 'permuted.c', 'quantized.c', 'single.c', 'sums.c')
