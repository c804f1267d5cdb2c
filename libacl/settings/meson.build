call_sources += files('consistency.c', 'machine.c', 'settings.c', 'soc.c')
