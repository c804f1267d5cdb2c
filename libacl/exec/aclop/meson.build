sources += files('capture.c', 'layout.c', 'types.c')
