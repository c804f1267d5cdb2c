sources += files('channels.c', 'engine.c', 'layer.c', 'synchronized.c')
kernel_sources += files('f32_kernels.c', 'f64_kernels.c', 'synchronized_kernels.c')
