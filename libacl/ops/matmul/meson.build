sources += files('matmul.c', 'permuted.c', 'quantized.c', 'single.c', 'sums.c')
sources += files('epilogue.c', 'lora.c')
kernel_sources += files('lora_kernels.c')
