sources += files('channels.c', 'engine.c', 'layer.c')
kernel_sources += files('f64_kernels.c', 'kernels.c')
