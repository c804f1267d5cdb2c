sources += files('compare.c', 'nan_to_num.c', 'where.c')
