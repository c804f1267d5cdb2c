sources += files('stft.c')
kernel_sources += files('kernels.c')
