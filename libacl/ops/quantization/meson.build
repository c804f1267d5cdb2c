sources += files(
  'activations.c',
  'blocks.c',
  'calibration.c',
  'dequantizer.c',
  'dynamic.c',
  'fake.c',
  'norms.c',
  'quantizer.c',
  'static.c',
  'terms.c',
)
kernel_sources += files('calibration_kernels.c', 'fake_kernels.c', 'fused_kernels.c', 'kernels.c')
