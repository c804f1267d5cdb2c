sources += files(
  'cpython.c',
  'intern.c',
  'modules.c',
  'native_stack.c',
  'packed_site.c',
  'python_stack.c',
  'site.c',
)
