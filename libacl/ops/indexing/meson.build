sources += files('advanced.c', 'elements.c', 'lookup.c', 'masks.c', 'slices.c')
