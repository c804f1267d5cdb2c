sources += files('capture.c', 'context.c', 'forms.c', 'judge.c', 'objects.c', 'operation.c')
