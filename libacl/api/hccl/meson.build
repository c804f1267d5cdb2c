sources += files('communicator.c', 'operations.c')
