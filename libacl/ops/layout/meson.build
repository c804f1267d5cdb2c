sources += files('cast.c')
