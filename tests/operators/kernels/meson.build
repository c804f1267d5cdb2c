foreach isa, args : isa_args
  executable(
    f'test_@isa@',
    files('kernels.c', 'main.c', 'primitives.c'),
    c_args: args,
    include_directories: libacl_includes,
    link_with: kernel_libraries,
    dependencies: system_libraries,
    override_options: ['optimization=1'],
  )
endforeach
