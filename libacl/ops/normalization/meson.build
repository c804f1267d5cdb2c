sources += files('channels.c', 'engine.c', 'layer.c', 'synchronized.c')
kernel_sources += files('f32_kernels.c', 'f64_kernels.c', 'synchronized_kernels.c')
sources += files('residual.c', 'swish.c')
kernel_sources += files('swish_kernels.c')
