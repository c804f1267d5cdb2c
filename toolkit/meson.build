# What build systems look for beside the headers and libraries. Every file finds the prefix from
# its own place, so the toolkit can be moved.

cmake_folders = ['lib64/cmake/pyacl', 'share/cmake/pyacl'] # Debian's CMake does not search lib64
# torch.version.cann comes from any of these, and launchers read the one for their machine.
info_folders = ['share/info', 'aarch64-linux', 'x86_64-linux']
installs = [
  ['pyacl.pc.in', 'pyacl.pc', ['lib64/pkgconfig']],
  ['pyacl-config.cmake', 'pyacl-config.cmake', cmake_folders],
  ['pyacl-config-version.cmake.in', 'pyacl-config-version.cmake', cmake_folders],
  ['install.info.in', 'ascend_toolkit_install.info', info_folders],
  ['set_env.sh', 'set_env.sh', ['.']],
  ['set_env.sh', 'setenv.bash', ['bin']], # what Ascend's samples source
  ['empty-folder.txt', 'README', ['compiler', 'opp']], # a wheel cannot hold an empty folder
]
foreach entry : installs
  foreach folder : entry[2]
    # A copy for each folder, because a wheel keeps only one destination for a source file.
    copy = configure_file(
      input: entry[0],
      output: folder.underscorify() + '_' + entry[1],
      configuration: {'VERSION': meson.project_version(), 'TOOLKIT_VERSION': toolkit_version},
    )
    install_data(copy, rename: entry[1], install_dir: toolkit / folder)
  endforeach
endforeach

subdir('npu-smi')

# Ascend's samples take their headers from $DDK_PATH/runtime/include.
install_subdir('../libacl/include/acl', install_dir: toolkit / 'runtime' / 'include')

install_subdir(
  '../pyacl/clients/torch_npu',
  strip_directory: true,
  exclude_files: [
    'allocator_options.c',
    'allocator_options.h',
    'gates.c',
    'late_events.c',
    'launch_queue.c',
    'loader.c',
    'pinned_pool.c',
    'pool_blocks.c',
    'profiling/driver_version.c',
    'waiters.c',
    'waiters.h',
  ],
  exclude_directories: ['__pycache__', 'cures/__pycache__', 'lines', 'stand_ins/torchair/__pycache__', 'profiling/__pycache__'],
  install_dir: toolkit / 'python' / 'site-packages' / 'pyacl_torch_npu',
  install_tag: 'runtime',
)

install_subdir(
  '../pyacl/clients/vllm',
  strip_directory: true,
  exclude_directories: ['__pycache__', 'stand_ins/__pycache__'],
  install_dir: toolkit / 'python' / 'site-packages' / 'pyacl_vllm',
  install_tag: 'runtime',
)
