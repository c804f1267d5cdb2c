sources += files('alloc.c', 'arena.c', 'cpu.c', 'handles.c', 'lock.c', 'machine.c', 'settings.c', 'status.c', 'thread.c')
sources += files('host_range.c', 'json.c', 'pages.c')
sources += files('json.c', 'output.c', 'pages.c')
