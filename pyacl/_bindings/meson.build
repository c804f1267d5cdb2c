python.install_sources(
  '__init__.py',
  'declarations.pyi',
  'dtypes.py',
  'error.py',
  'irregular.py',
  'irregular_hccl.py',
  'library.py',
  'marshal.py',
  'words.pyi',
  subdir: 'pyacl/_bindings',
)

python.extension_module(
  'words',
  'words.c',
  limited_api: '3.11',
  install: true,
  subdir: 'pyacl/_bindings',
)
