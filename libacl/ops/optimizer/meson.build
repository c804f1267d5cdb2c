sources += files('fused.c', 'loss_scale.c', 'update.c')
