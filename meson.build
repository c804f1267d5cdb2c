project(
  'pyacl',
  'c',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2'],
)

python = import('python').find_installation(pure: false)

# C users get the toolkit at the prefix; a wheel carries it inside the package.
toolkit = get_option('python') ? python.get_install_dir() / 'pyacl' / 'toolkit' : ''

# The releases of Ascend's toolkit and driver that clients are told of.
toolkit_version = '9.2.0'
driver_version = '25.0.RC1'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPYACL_VERSION="@0@"'.format(meson.project_version()),
  # Integer operators wrap, as PyTorch's do, and kernels say where they fuse a multiply and an add.
  '-fwrapv',
  '-ffp-contract=off',
  '-fno-math-errno',
  # Nothing reads the floating-point flags, and GCC vectorises no conditional arithmetic otherwise.
  '-fno-trapping-math',
  language: 'c',
)

subdir('libacl')
subdir('toolkit')
if get_option('python')
  subdir('pyacl')
endif
if get_option('tests')
  subdir('tests/collectives/frames')
  subdir('tests/operators/accuracy')
  subdir('tests/operators/kernels')
  subdir('tests/operators/microkernels')
  subdir('tests/operators/plans')
  subdir('tests/robustness/starvation')
  subdir('tests/robustness/fuzz')
endif
