sources += files('bag.c', 'renorm.c')
