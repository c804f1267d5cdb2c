sources += files('comb.c', 'history.c', 'order.c', 'pending.c')
