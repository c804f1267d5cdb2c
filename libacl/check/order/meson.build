sources += files('comb.c', 'order.c', 'pending.c')
