python.install_sources(
  '__init__.py',
  '_attributes.py',
  '_context.py',
  '_declarations.pyi',
  '_device.py',
  '_dlpack.py',
  '_dtypes.py',
  '_error.py',
  '_irregular.py',
  '_launch.py',
  '_layout.py',
  '_library.py',
  '_marshal.py',
  '_operator.py',
  '_operator_signature.py',
  '_op_runner.py',
  '_queue.py',
  '_stream.py',
  '_tensor.py',
  '_toolkit.py',
  '_words.pyi',
  '_written_ops.py',
  'py.typed',
  'pytest_plugin.py',
  subdir: 'pyacl',
)

custom_target(
  'python_modules',
  output: ['api.py', 'ops.py', '_declarations.py'],
  command: [python, '-B', files('../libacl/gen/python_modules.py'), '@OUTDIR@', '@OUTPUT0@'],
  depfile: 'generate.d',
  install: true,
  install_dir: python.get_install_dir() / 'pyacl',
  install_tag: 'python-runtime',
)

python.extension_module('_words', '_words.c', limited_api: '3.11', install: true, subdir: 'pyacl')
