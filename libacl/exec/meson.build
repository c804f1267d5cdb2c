call_sources += files(
  'declarations.c',
  'executor.c',
  'guards.c',
  'launch.c',
  'launch_check.c',
  'layouts.c',
  'lending.c',
  'overflow.c',
  'overlap.c',
  'overlap_sweep.c',
  'peer_operands.c',
  'planning.c',
  'statistics.c',
  'watchdog.c',
)
sources += files('start_up.c')
subdir('aclnn')
subdir('aclop')
subdir('atb')
subdir('collectives')
subdir('custom')
