sources += files('diagonal.c', 'one_hot.c', 'pad.c', 'rearrange.c', 'sequence.c')
