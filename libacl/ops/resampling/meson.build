sources += files('nearest.c')
