sources += files(
  'dtype.c',
  'iterator.c',
  'overlap.c',
  'scalar.c',
  'shape.c',
  'tensor.c',
  'view.c',
)
