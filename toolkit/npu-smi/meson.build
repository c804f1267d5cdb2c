# It takes only the settings from the runtime, so it needs no library, and no tool follows it.
# Its folder goes on PATH, and so holds nothing else: a prefix's bin/ may have a python.
executable(
  'npu-smi',
  files('main.c', 'reports.c', 'survey.c'),
  include_directories: libacl_includes,
  link_with: core,
  dependencies: system_libraries,
  install: true,
  install_dir: toolkit / 'driver' / 'tools',
)
