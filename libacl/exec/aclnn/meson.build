sources += files('capture.c', 'descriptors.c', 'two_phase.c')
