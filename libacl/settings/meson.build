sources += files('machine.c', 'settings.c')
