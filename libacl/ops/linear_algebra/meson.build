sources += files('distance.c', 'matrices.c', 'qr.c', 'square.c', 'svd.c', 'triangular.c')
sources += files('cross.c', 'reflectors.c', 'trace.c')
