sources += files('experts.c', 'ffn.c', 'finalize_routing.c', 'lists.c', 'quantizing.c', 'swiglu.c')
