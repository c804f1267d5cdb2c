sources += files('alloc.c', 'cpu.c', 'handles.c', 'machine.c', 'settings.c', 'status.c', 'thread.c')
