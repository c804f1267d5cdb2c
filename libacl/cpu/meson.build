sources += files('detect.c')
