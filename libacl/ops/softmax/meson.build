sources += files('softmax.c')
