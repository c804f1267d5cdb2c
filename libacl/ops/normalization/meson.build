sources += files('channels.c', 'engine.c', 'layer.c')
