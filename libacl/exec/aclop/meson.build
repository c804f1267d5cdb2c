sources += files('attributes.c', 'capture.c', 'execute.c', 'layout.c', 'judge.c', 'objects.c', 'types.c')
