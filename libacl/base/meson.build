sources += files(
  'affinity.c',
  'alloc.c',
  'arena.c',
  'handles.c',
  'host_range.c',
  'json.c',
  'json_reader.c',
  'lock.c',
  'output.c',
  'pages.c',
  'status.c',
  'thread.c',
)
