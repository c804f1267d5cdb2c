sources += files('gelu.c', 'rectifier.c')
