sources += files('affine_grid.c', 'bands.c', 'grid.c', 'interpolate.c', 'nearest.c', 'rearrange.c')
