sources += files('gemm.c', 'product.c', 'product_wide.c')
kernel_sources += files(
  'f32_kernels.c',
  'operand_kernels.c',
  'pair_kernels.c',
  'quantized_kernels.c',
  'vector_kernels.c',
)
