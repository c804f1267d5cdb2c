sources += files('plans.c')
sources += files('products.c')
