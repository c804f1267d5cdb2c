sources += files('alloc.c', 'cpu.c', 'handles.c', 'settings.c', 'status.c', 'thread.c')
