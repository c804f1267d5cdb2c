sources += files('rank.c', 'search.c', 'sort.c')
kernel_sources += files('key_kernels.c')
