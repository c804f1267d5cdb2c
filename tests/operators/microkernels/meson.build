foreach name : ['choice', 'products']
  executable(
    name,
    f'@name@.c',
    include_directories: [libacl_includes, include_directories('../../runtime/c')],
    link_with: [core] + kernel_libraries,
    dependencies: system_libraries,
    override_options: ['optimization=2'],
  )
endforeach
