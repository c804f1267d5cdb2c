sources += files('stft.c')
