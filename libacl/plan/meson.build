sources += files(
  'arguments.c',
  'collective.c',
  'combinations.c',
  'dynamic.c',
  'finish.c',
  'follow.c',
  'foreach.c',
  'options.c',
  'packing.c',
  'run.c',
  'steps.c',
  'tensors.c',
)
