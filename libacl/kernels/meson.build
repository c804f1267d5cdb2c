kernel_sources += files('arithmetic.c', 'convert.c', 'copy.c')
kernel_sources += files('extrema.c', 'optimizer.c', 'rounding.c', 'unary.c')
kernel_sources += files('reduce_sum.c')
kernel_sources += files('math_erf.c', 'math_exp.c', 'math_pow.c', 'math_trig.c')
