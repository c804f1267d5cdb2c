sources += files(
  'arguments.c',
  'copy.c',
  'dynamic.c',
  'foreach.c',
  'idle.c',
  'indices.c',
  'lines.c',
  'map.c',
  'map_loop.c',
  'plan.c',
  'plan_run.c',
  'product.c',
  'product_wide.c',
  'reduce.c',
  'reduce_pass.c',
  'relayout.c',
  'stage.c',
)
subdir('single')

# Each has a folder here and a file in spec/.
families = [
  'activation',
  'arithmetic',
  'attention',
  'creation',
  'division',
  'convolution',
  'embedding',
  'extrema',
  'fourier',
  'grouping',
  'indexing',
  'layout',
  'linear_algebra',
  'loss',
  'logic',
  'math',
  'normalization',
  'optimizer',
  'softmax',
  'matmul',
  'random',
  'sorting',
  'pooling',
  'rotary',
  'resampling',
  'rounding',
  'reduction',
]
foreach family : families
  subdir(family)
endforeach
