sources += files('entry.c')
