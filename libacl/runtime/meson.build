sources += files(
  'callback.c',
  'capture.c',
  'context.c',
  'event.c',
  'graph.c',
  'lifetime.c',
  'memory.c',
  'queue.c',
  'state.c',
  'stream.c',
  'transfer.c',
)
sources += files('virtual_memory.c')
