sources += files('attention_sizes.c', 'given.c', 'limits.c', 'verdict.c', 'widened.c')
