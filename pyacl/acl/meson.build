python.install_sources(
  '__init__.py',
  '_host.py',
  '_status.py',
  '_threads.py',
  'op.py',
  'rt.py',
  'util.py',
  subdir: 'pyacl/acl',
)

install_data(
  '../../toolkit/acl_alias.py',
  rename: '__init__.py',
  install_dir: toolkit / 'python' / 'site-packages' / 'acl',
)
