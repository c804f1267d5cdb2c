sources += files('complex.c', 'logit.c', 'pow.c')
