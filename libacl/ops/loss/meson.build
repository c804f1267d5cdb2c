sources += files(
  'cross_entropy.c',
  'ctc.c',
  'multilabel.c',
  'nll.c',
  'pointwise.c',
  'soft_labels.c',
)
kernel_sources += files('kernels.c')
