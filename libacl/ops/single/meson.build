sources += files('plans.c')
