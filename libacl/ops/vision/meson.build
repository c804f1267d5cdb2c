sources += files(
  'assign.c',
  'columns.c',
  'deformable.c',
  'roi_align.c',
  'roi_pool.c',
  'rotated.c',
  'rotated_coding.c',
  'suppress.c',
)
kernel_sources += files('box_kernels.c', 'rotated_coding_kernels.c', 'tap_kernels.c')
