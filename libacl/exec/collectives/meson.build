sources += files('comm.c', 'group.c', 'obstacle.c', 'overlap.c', 'rings.c', 'task.c')
