# Each is a folder here, with its spec.toml or single.toml, plans and kernels.
families = [
  'activation',
  'arithmetic',
  'attention',
  'convolution',
  'creation',
  'division',
  'embedding',
  'extrema',
  'fourier',
  'grouping',
  'indexing',
  'layout',
  'linear_algebra',
  'logic',
  'loss',
  'math',
  'matmul',
  'normalization',
  'optimizer',
  'pooling',
  'random',
  'recurrent',
  'reduction',
  'resampling',
  'rotary',
  'rounding',
  'softmax',
  'sorting',
]
foreach family : families
  subdir(family)
endforeach
