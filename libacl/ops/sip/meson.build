sources += files('fft.c')
