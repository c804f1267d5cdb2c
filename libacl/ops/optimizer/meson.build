sources += files('loss_scale.c', 'update.c')
