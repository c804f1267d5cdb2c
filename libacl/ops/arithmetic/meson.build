sources += files('abs.c', 'add.c')
