sources += files('attention.c', 'caches.c', 'experts.c', 'layers.c')
