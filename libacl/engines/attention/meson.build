sources += files(
  'backward.c',
  'cache.c',
  'forward.c',
  'merge.c',
  'problem.c',
  'query_run.c',
  'serving.c',
  'serving_step.c',
  'spans.c',
  'tiles.c',
)
kernel_sources += files('decode_kernels.c', 'kernels.c', 'row_kernels.c')
