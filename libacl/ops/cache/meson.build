sources += files('advance.c', 'fused.c', 'mla_prolog.c', 'paged.c', 'quantize.c', 'scatter.c', 'slots.c')
