sources += files('clamp.c', 'running.c')
