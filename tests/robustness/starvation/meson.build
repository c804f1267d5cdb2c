shared_library(
  'famine',
  'famine.c',
  c_args: ['-fno-builtin', '-fno-sanitize=all'],
  dependencies: system_libraries,
)

# The runtime's own objects, linked again around eager.c.
wraps = []
foreach name : [
  'arena_grow',
  'handle_publish',
  'graph_append',
  'graph_make_room',
  'queue_push',
  'queue_make_room',
]
  wraps += f'-Wl,--wrap=@name@'
endforeach
shared_library(
  'ascendcl',
  'eager.c',
  include_directories: libacl_includes,
  link_whole: [core] + kernel_libraries,
  dependencies: system_libraries,
  gnu_symbol_visibility: 'hidden',
  link_args: runtime_link_args + wraps,
)
