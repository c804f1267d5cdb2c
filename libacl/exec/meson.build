sources += files(
  'executor.c',
  'guards.c',
  'launch_check.c',
  'layouts.c',
  'neighbours.c',
  'overlap.c',
  'peer_operands.c',
  'plan_cache.c',
  'statistics.c',
)
subdir('aclnn')
subdir('aclop')
subdir('custom')
