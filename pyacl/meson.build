python.install_sources(
  '__init__.py',
  '__main__.py',
  '_progress.py',
  '_toolkit.py',
  'py.typed',
  'pytest_plugin.py',
  subdir: 'pyacl',
)

package = python.get_install_dir() / 'pyacl'
custom_target(
  'python_modules',
  output: ['api.py', 'ops.py', 'declarations.py'],
  command: [python, '-B', files('../libacl/gen/python_modules.py'), '@OUTDIR@', '@OUTPUT0@'],
  depfile: 'generate.d',
  install: true,
  install_dir: [package, package, package / '_bindings'],
  install_tag: 'python-runtime',
)

subdir('_bindings')
subdir('_typed')
subdir('acl')
subdir('check')
subdir('cli')
