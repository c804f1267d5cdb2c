sources += files(
  'barrier.c',
  'combine.c',
  'dispatch.c',
  'exchange.c',
  'grouped.c',
  'products.c',
  'routes.c',
)
