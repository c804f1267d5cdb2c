sources += files('causes.c', 'clocks.c', 'comb.c', 'history.c', 'order.c', 'pending.c')
