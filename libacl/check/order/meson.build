sources += files('order.c', 'pending.c', 'work.c')
