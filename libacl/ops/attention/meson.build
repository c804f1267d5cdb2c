sources += files(
  'backward.c',
  'causal_mask.c',
  'forward.c',
  'inference.c',
  'problem.c',
  'sequences.c',
  'tiles.c',
)
