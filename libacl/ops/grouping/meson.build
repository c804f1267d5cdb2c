sources += files('histogram.c', 'unique.c')
