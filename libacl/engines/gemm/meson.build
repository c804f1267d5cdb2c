sources += files(
  'gemm.c',
  'grouped.c',
  'integer_gemm.c',
  'integer_self_test.c',
  'product.c',
  'product_wide.c',
  'registry.c',
  'weight_stack.c',
)
kernel_sources += files(
  'bf16_kernels.c',
  'dequantize_kernels.c',
  'f32_kernels.c',
  'int8_kernels.c',
  'int8_quads_kernels.c',
  'operand_kernels.c',
  'quantized_kernels.c',
  'turned_kernels.c',
  'vector_kernels.c',
)
