sources += files('delay.c', 'failures.c', 'names.c', 'recording.c', 'trace.c', 'trace_file.c')
