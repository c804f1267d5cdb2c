sources += files('pass.c', 'reduce.c')
