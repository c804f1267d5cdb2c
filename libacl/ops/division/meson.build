sources += files('divide.c')
