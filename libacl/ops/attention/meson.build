sources += files('backward.c', 'forward.c', 'inference.c', 'problem.c', 'sequences.c', 'tiles.c')
