sources += files(
  'classes.c',
  'cross_entropy.c',
  'ctc.c',
  'multilabel.c',
  'nll.c',
  'pointwise.c',
  'single.c',
  'soft_labels.c',
  'vocabulary.c',
)
kernel_sources += files('class_kernels.c', 'kernels.c')
