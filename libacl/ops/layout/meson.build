sources += files(
  'cast.c',
  'fill.c',
  'gather.c',
  'join.c',
  'pieces.c',
  'single.c',
  'strided_slice.c',
  'views.c',
)
