sources += files('attributes.c', 'capture.c', 'execute.c', 'layout.c', 'objects.c', 'types.c')
