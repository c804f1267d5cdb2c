sources += files('add.c')
