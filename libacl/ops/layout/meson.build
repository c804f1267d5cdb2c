sources += files('cast.c', 'fill.c', 'gather.c', 'join.c', 'single.c', 'views.c')
