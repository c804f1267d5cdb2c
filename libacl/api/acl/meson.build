sources += files(
  'data_type.c',
  'device.c',
  'event.c',
  'graph.c',
  'hints.c',
  'init.c',
  'log.c',
  'memory.c',
  'stream.c',
  'transfer.c',
  'unsupported.c',
  'virtual_memory.c',
)
