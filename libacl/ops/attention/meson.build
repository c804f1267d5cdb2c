sources += files('backward.c', 'forward.c', 'inference.c', 'problem.c', 'tiles.c')
