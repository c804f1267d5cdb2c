sources += files('matmul_weight.c', 'tensor.c', 'values.c')
