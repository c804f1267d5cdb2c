sources += files('affine_grid.c', 'bands.c', 'grid.c', 'interpolate.c', 'nearest.c', 'rearrange.c')
kernel_sources += files('f64_kernels.c', 'grid_kernels.c', 'kernels.c')
