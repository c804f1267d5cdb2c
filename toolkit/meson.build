# What build systems look for beside the headers and libraries. Every file finds the prefix from
# its own place, so the toolkit can be moved.

configure_file(
  input: 'pyacl.pc.in',
  output: 'pyacl.pc',
  configuration: {'VERSION': meson.project_version()},
  install_dir: toolkit / 'lib64' / 'pkgconfig',
)

cmake_version = configure_file(
  input: 'pyacl-config-version.cmake.in',
  output: 'pyacl-config-version.cmake',
  configuration: {'VERSION': meson.project_version()},
)
# CMake on Debian and Arch does not search lib64.
foreach folder : ['lib64', 'share']
  install_data(
    'pyacl-config.cmake',
    cmake_version,
    install_dir: toolkit / folder / 'cmake' / 'pyacl',
  )
endforeach

# Ascend's samples take their headers from $DDK_PATH/runtime/include.
install_subdir('../libacl/include/acl', install_dir: toolkit / 'runtime' / 'include')

# A wheel cannot hold an empty folder.
foreach folder : ['compiler', 'opp']
  install_data('empty-folder.txt', rename: 'README', install_dir: toolkit / folder)
endforeach
