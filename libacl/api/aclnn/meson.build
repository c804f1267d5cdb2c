call_sources += files('executor.c', 'matmul_weight.c', 'tensor.c', 'values.c')
