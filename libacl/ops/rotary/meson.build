sources += files('rotary.c')
