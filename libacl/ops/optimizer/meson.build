sources += files('float_status.c', 'fused.c', 'loss_scale.c', 'update.c')
kernel_sources += files('kernels.c', 'sgd_kernels.c')
