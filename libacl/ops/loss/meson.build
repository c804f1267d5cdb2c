sources += files('nll.c', 'pointwise.c')
