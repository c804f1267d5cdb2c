sources += files(
  'diagonal.c',
  'edge_pad.c',
  'fill_ranges.c',
  'one_hot.c',
  'pad.c',
  'rearrange.c',
  'sequence.c',
)
