sources += files(
  'call_sites.c',
  'custom_call.c',
  'custom_operator.c',
  'fourier.c',
  'frameworks.c',
  'info.c',
  'pending_tensor.c',
  'profiling.c',
  'waits.c',
)
