sources += files('forms.c', 'rotary.c')
kernel_sources += files('kernels.c')
