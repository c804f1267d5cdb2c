sources += files('plans.c', 'products.c', 'recurrence.c', 'recurrent.c')
