sources += files(
  'batch.c',
  'communicator.c',
  'exchange.c',
  'flow.c',
  'join.c',
  'operation.c',
  'probe.c',
  'request.c',
  'root_info.c',
  'schedule.c',
  'segment.c',
  'slot_writer.c',
  'verdict.c',
)
kernel_sources += files('combine_kernels.c')
