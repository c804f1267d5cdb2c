sources += files('cross_entropy.c', 'nll.c', 'pointwise.c')
