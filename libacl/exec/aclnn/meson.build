call_sources += files('capture.c', 'descriptors.c', 'judge.c', 'two_phase.c')
