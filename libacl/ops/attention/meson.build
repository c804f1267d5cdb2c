sources += files('call.c', 'causal_mask.c', 'forms.c', 'inference.c', 'layout.c', 'margins.c', 'quantized.c', 'sequences.c', 'training.c', 'updates.c')
