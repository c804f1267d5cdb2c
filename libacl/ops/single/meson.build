sources += files('formats.c', 'plans.c', 'products.c', 'recurrence.c', 'recurrent.c')
