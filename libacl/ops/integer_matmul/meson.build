sources += files('integer_matmul.c', 'operators.c', 'scales.c')
