sources += files('communicator.c', 'hints.c', 'operations.c')
