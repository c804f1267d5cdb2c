python.install_sources(
  '__init__.py',
  'collector.py',
  'findings.py',
  'frames.py',
  'owners.py',
  'pytest_run.py',
  'records.py',
  'selection.py',
  'text.py',
  subdir: 'pyacl/check',
)
