sources += files('geometry.c', 'pools.c', 'windows.c')
