sources += files('bands.c', 'grid.c', 'interpolate.c', 'nearest.c', 'rearrange.c')
