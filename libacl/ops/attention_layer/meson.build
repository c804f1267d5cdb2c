sources += files('layer.c', 'score.c')
