sources += files('arguments.c', 'dynamic.c', 'foreach.c', 'idle.c', 'plan.c', 'run.c')
