sources += files('entry.c')
sources += files('device.c', 'event.c', 'init.c', 'memory.c', 'stream.c', 'transfer.c')
