executable(
  'accuracy',
  'float64.c',
  'main.c',
  include_directories: libacl_includes,
  link_with: [core] + kernel_libraries,
  dependencies: system_libraries,
)
