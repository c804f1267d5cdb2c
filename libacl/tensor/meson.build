call_sources += files(
  'dtype.c',
  'iterator.c',
  'layout.c',
  'overlap.c',
  'scalar.c',
  'shape.c',
  'tensor.c',
  'view.c',
)
