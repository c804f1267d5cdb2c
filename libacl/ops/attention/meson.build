sources += files('call.c', 'causal_mask.c', 'forms.c', 'inference.c', 'sequences.c', 'training.c')
