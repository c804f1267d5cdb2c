sources += files('cast.c', 'fill.c', 'gather.c', 'join.c', 'views.c')
