sources += files('call.c', 'plan.c', 'registry.c', 'signature.c')
