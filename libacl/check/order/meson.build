sources += files('order.c', 'pending.c')
