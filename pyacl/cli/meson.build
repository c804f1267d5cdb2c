python.install_sources(
  '__init__.py',
  'demo.py',
  'env.py',
  'info.py',
  'prefix.py',
  'run.py',
  subdir: 'pyacl/cli',
)
