sources += files('cumulative.c', 'extreme.c', 'norm.c', 'sum.c', 'variance.c')
