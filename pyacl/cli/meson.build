python.install_sources(
  '__init__.py',
  'check.py',
  'checker.py',
  'demo.py',
  'env.py',
  'info.py',
  'prefix.py',
  'run.py',
  'supervisor.py',
  'tool.py',
  'trace.py',
  subdir: 'pyacl/cli',
)
