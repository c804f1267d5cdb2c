sources += files('capture.c', 'context.c', 'forms.c', 'objects.c', 'operation.c')
