sources += files('comm.c', 'fused.c', 'group.c', 'obstacle.c', 'overlap.c', 'rings.c', 'task.c')
