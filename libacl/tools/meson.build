sources += files('delay.c', 'failures.c', 'names.c', 'trace.c', 'trace_file.c')
