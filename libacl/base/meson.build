sources += files(
  'affinity.c',
  'descriptor.c',
  'host_range.c',
  'host_threads.c',
  'json.c',
  'json_reader.c',
  'local_socket.c',
  'lock.c',
  'output.c',
  'pages.c',
  'shared_file.c',
  'thread.c',
  'zeros.c',
)
call_sources += files(
  'alloc.c',
  'arena.c',
  'handles.c',
  'status.c',
)
