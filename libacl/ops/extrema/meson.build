sources += files('clamp.c')
