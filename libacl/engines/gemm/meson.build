sources += files(
  'gemm.c',
  'grouped.c',
  'integer_gemm.c',
  'product.c',
  'product_wide.c',
  'registry.c',
  'self_test.c',
  'unit_gemm.c',
  'weight_stack.c',
)
kernel_sources += files(
  'amx_kernels.c',
  'bf16_kernels.c',
  'dequantize_kernels.c',
  'f32_kernels.c',
  'int8_kernels.c',
  'int8_quads_kernels.c',
  'mmla_kernels.c',
  'operand_kernels.c',
  'quantized_kernels.c',
  'turned_kernels.c',
  'vector_kernels.c',
)
