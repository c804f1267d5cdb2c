sources += files(
  'callback.c',
  'context.c',
  'event.c',
  'lifetime.c',
  'memory.c',
  'queue.c',
  'state.c',
  'stream.c',
  'transfer.c',
)
sources += files('virtual_memory.c')
