sources += files('round.c')
