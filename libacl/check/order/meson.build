sources += files('causes.c', 'comb.c', 'history.c', 'order.c', 'pending.c')
