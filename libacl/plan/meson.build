sources += files('arguments.c', 'dynamic.c', 'finish.c', 'foreach.c', 'packing.c')
sources += files('plan.c', 'run.c', 'steps.c')
