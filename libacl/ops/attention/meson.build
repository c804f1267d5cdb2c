sources += files('call.c', 'causal_mask.c', 'inference.c', 'sequences.c', 'training.c')
