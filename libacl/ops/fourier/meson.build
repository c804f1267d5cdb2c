sources += files('stft.c')
kernel_sources += files('frame_kernels.c', 'line_kernels.c')
