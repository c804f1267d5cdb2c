sources += files(
  'copy.c',
  'map.c',
  'map_loop.c',
  'plan.c',
  'plan_run.c',
)

# Each has a folder here and a file in spec/.
families = [
  'arithmetic',
  'layout',
]
foreach family : families
  subdir(family)
endforeach
