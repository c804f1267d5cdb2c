sources += files('formats.c', 'plans.c', 'products.c', 'recurrence.c', 'recurrent.c')
kernel_sources += files('recurrent_kernels.c')
