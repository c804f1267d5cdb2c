sources += files(
  'bump_allocator.c',
  'cases.c',
  'findings.c',
  'graphs.c',
  'handles.c',
  'journal.c',
  'mismatch.c',
  'not_on_chip.c',
  'start.c',
  'state.c',
  'waits.c',
  'work.c',
)
subdir('host')
subdir('memory')
subdir('order')
subdir('sites')
