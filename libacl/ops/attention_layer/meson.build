sources += files('layer.c')
