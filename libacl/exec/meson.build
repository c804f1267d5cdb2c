sources += files(
  'declarations.c',
  'executor.c',
  'guards.c',
  'launch.c',
  'launch_check.c',
  'layouts.c',
  'overlap.c',
  'overlap_sweep.c',
  'peer_operands.c',
  'planning.c',
  'statistics.c',
  'watchdog.c',
)
subdir('aclnn')
subdir('aclop')
subdir('collectives')
subdir('custom')
