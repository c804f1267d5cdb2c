sources += files('classes.c', 'functions.c')
