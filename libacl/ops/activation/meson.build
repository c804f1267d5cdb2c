sources += files('gelu.c', 'log_sigmoid.c', 'rectifier.c')
