sources += files(
  'attend.c',
  'block_sparse.c',
  'call.c',
  'compress.c',
  'flash.c',
  'floyd.c',
  'indexer.c',
  'indexer_steps.c',
  'native.c',
  'ranking.c',
  'scoring.c',
  'selection.c',
)
kernel_sources += files('kernels.c')
