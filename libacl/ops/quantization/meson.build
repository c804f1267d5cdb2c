sources += files(
  'activations.c',
  'blocks.c',
  'dequantizer.c',
  'dynamic.c',
  'fake.c',
  'norms.c',
  'quantizer.c',
  'static.c',
  'terms.c',
)
kernel_sources += files('fake_kernels.c', 'fused_kernels.c', 'kernels.c')
