sources += files('alloc.c', 'arena.c', 'cpu.c', 'handles.c', 'lock.c', 'machine.c', 'settings.c', 'status.c', 'thread.c')
sources += files('json.c', 'pages.c')
