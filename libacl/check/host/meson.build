sources += files('file_io.c', 'host_access.c', 'imports.c', 'processor.c', 'signals.c')
