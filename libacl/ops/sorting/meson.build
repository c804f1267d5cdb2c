sources += files('rank.c', 'search.c', 'sort.c')
