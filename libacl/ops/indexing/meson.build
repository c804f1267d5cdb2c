sources += files('advanced.c', 'elements.c', 'lookup.c', 'masks.c', 'repeat.c', 'slices.c')
