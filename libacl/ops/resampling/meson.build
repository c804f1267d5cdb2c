sources += files(
  'affine_grid.c',
  'bands.c',
  'grid.c',
  'interpolate.c',
  'nearest.c',
  'rearrange.c',
  'single.c',
)
kernel_sources += files('f32_kernels.c', 'f64_kernels.c', 'grid_kernels.c', 'signal_kernels.c')
