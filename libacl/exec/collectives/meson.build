sources += files('comm.c', 'group.c', 'overlap.c', 'task.c')
