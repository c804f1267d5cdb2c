sources += files('gated.c', 'gelu.c', 'log_sigmoid.c', 'rectifier.c', 'slopes.c')
