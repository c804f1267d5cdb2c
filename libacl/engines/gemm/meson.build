sources += files('gemm.c', 'product.c', 'product_wide.c', 'registry.c')
kernel_sources += files(
  'bf16_kernels.c',
  'f32_kernels.c',
  'operand_kernels.c',
  'quantized_kernels.c',
  'vector_kernels.c',
)
