sources += files('capture.c', 'two_phase.c')
