sources += files('continuous.c', 'discrete.c', 'draw.c', 'dropout.c', 'multinomial.c')
