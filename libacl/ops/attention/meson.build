sources += files('backward.c', 'forward.c', 'problem.c', 'tiles.c')
