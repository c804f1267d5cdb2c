python.install_sources('__init__.py', '_toolkit.py', subdir: 'pyacl')
