sources += files('cross_entropy.c', 'ctc.c', 'multilabel.c', 'nll.c', 'pointwise.c')
kernel_sources += files('kernels.c')
