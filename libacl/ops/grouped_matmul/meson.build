sources += files('experts.c', 'ffn.c', 'lists.c')
