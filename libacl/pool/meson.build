sources += files('pool.c')
