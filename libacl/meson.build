system_libraries = [dependency('threads'), meson.get_compiler('c').find_library('m')]
system_libraries += dependency('dl')
libacl_includes = include_directories('.', 'include')

# Each folder's meson.build adds to these.
sources = []
call_sources = [] # those that every operator's call passes through
kernel_sources = []
families = []

folders = ['base', 'cpu', 'settings', 'pool', 'tensor', 'plan', 'engines', 'ops']
folders += ['comm', 'check', 'chips', 'tools', 'runtime', 'exec', 'api']
foreach folder : folders
  subdir(folder)
endforeach

# Generated code

configure_file(
  output: 'toolkit_version.h',
  configuration: {
    'TOOLKIT_VERSION': f'"@toolkit_version@"',
    'DRIVER_VERSION': f'"@driver_version@"',
  },
)

facades = ['nnopbase', 'opapi', 'cust_opapi', 'acl_op_compiler', 'ascend_hal']
facades += ['atb', 'hccl', 'hcomm', 'ge_runner', 'graph', 'acl_tdt_channel']
facades += 'ascendsk'
core_outputs = ['operator_names.c', 'single_types.c', 'facade_tables.c', 'api_names.c']
core_outputs += 'soc_table.c'
foreach family : families
  core_outputs += [f'plans_@family@.h', f'entries_@family@.c']
endforeach
facade_outputs = []
foreach name : facades
  facade_outputs += f'facade_@name@.c'
endforeach
install_dirs = [toolkit / 'share' / 'doc', toolkit / '.']
foreach name : core_outputs + facade_outputs
  install_dirs += false
endforeach

generated = custom_target(
  'generated',
  output: ['operators.md', 'include'] + core_outputs + facade_outputs,
  command: [python, '-B', files('gen/generate.py'), '@OUTDIR@', '@OUTPUT0@'],
  depfile: 'generate.d',
  install: true,
  install_dir: install_dirs,
)
install_subdir('include', install_dir: toolkit / '.')
generated_files = generated.to_list()
generated_sources = []
generated_headers = []
foreach i : range(core_outputs.length())
  generated_sources += generated_files[2 + i]
  if core_outputs[i].endswith('.h')
    generated_headers += generated_files[2 + i]
  endif
endforeach

# Apart from the rest, so that a change to a table compiles one file.
chip_tables = custom_target(
  'chip_tables',
  output: ['chips.json', 'chip_tables.c'],
  command: [python, '-B', files('gen/generate_limits.py'), '@OUTPUT0@', '@OUTPUT1@', '@DEPFILE@'],
  depfile: 'chip_tables.d',
  install: true,
  install_dir: [toolkit / 'share', false],
)
generated_sources += chip_tables[1]

# Kernels, once for each instruction set. No other file gets these flags.

isa_flags = {'generic': []}
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c']
  isa_flags += {
    'avx2': avx2_flags,
    'avx512': avx2_flags + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl'],
  }
elif host_machine.cpu_family() == 'aarch64'
  # GCC's early scheduling pass lengthens registers' lives, and so spills the microkernel's sums.
  isa_flags += {'neon': meson.get_compiler('c').get_supported_arguments('-fno-schedule-insns')}
endif

isa_args = {}
kernel_libraries = []
foreach isa, flags : isa_flags
  isa_args += {isa: flags + [f'-DKERNEL_ISA=@isa@', '-DSIMD_' + isa.to_upper()]}
  kernel_libraries += static_library(
    f'kernels_@isa@',
    kernel_sources,
    c_args: isa_args[isa],
    include_directories: libacl_includes,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

# Libraries

# Tables, and functions that only pass arguments on. More optimising gives the same code, later.
entries = static_library(
  'entries',
  generated_sources,
  override_options: ['optimization=1'],
  c_args: ['-fno-plt', '-foptimize-sibling-calls'],
  include_directories: libacl_includes,
  gnu_symbol_visibility: 'hidden',
)

core_settings = {
  # Its loops run over a few axes or operands, where vectorising only adds set-up.
  'override_options': ['optimization=2'],
  'include_directories': libacl_includes,
  'dependencies': system_libraries,
  'gnu_symbol_visibility': 'hidden',
}
# The checker's fault handler needs static thread-local data, so all of it is static anyway.
# A process that loads the library late has little room for that: keep it under 400 bytes.
core_args = ['-fno-plt', '-ftls-model=initial-exec']
core_without_calls = static_library(
  'core',
  sources,
  generated_headers,
  link_whole: entries,
  c_args: core_args,
  kwargs: core_settings,
)
sources += call_sources

# Static, so that C tests can reach what the shared library hides.
core = static_library(
  'whole_core',
  call_sources,
  generated_headers,
  link_whole: core_without_calls,
  c_args: core_args,
  kwargs: core_settings,
)

# Under a framework a call finds the caches cold, and pays for each function that it enters. So its
# files are optimised as one, which takes a fifth off. For the whole library that would slow each link.
cc = meson.get_compiler('c')
joins_calls = cc.get_id() == 'gcc' and get_option('optimization') == '3'
joins_calls = joins_calls and cc.has_link_argument('-flto')

# Its threads may outlive a dlclose, so it is never unmapped.
# The checker's unwinder is libgcc's, linked in and hidden.
runtime_link_args = ['-Wl,-z,nodelete', '-Wl,-Bsymbolic', '-static-libgcc']
ascendcl = shared_library(
  'ascendcl',
  joins_calls ? [call_sources, generated_headers] : [],
  link_whole: [joins_calls ? core_without_calls : core] + kernel_libraries,
  c_args: core_args + '-flto',
  link_args: runtime_link_args + (joins_calls ? ['-flto', '-flto-partition=one'] : []),
  install: true,
  install_dir: toolkit / 'lib64',
  kwargs: core_settings,
)

shared_library(
  'ms_tools_ext',
  files(
    '../pyacl/clients/torch_npu/pinned_pool.c',
    '../pyacl/clients/torch_npu/pool_blocks.c',
    '../pyacl/clients/torch_npu/waiters.c',
  ),
  dependencies: [dependency('dl'), dependency('threads')],
  include_directories: libacl_includes,
  link_with: ascendcl,
  install: true,
  install_dir: toolkit / 'lib64',
  install_rpath: '$ORIGIN',
)

shared_library(
  'asdsip',
  files('../pyacl/clients/torch_npu/fourier.c'),
  dependencies: dependency('threads'),
  include_directories: libacl_includes,
  link_with: ascendcl,
  install: true,
  install_dir: toolkit / 'lib64',
  install_rpath: '$ORIGIN',
)

shared_library(
  'fmk_onnx_parser',
  files(
    '../pyacl/clients/onnxruntime/cures.c',
    '../pyacl/clients/onnxruntime/graph_engine.c',
    '../pyacl/clients/onnxruntime/loader.c',
    '../pyacl/clients/onnxruntime/reports.c',
    'check/host/imports.c',
  ),
  c_args: '-fexceptions',
  include_directories: libacl_includes,
  gnu_symbol_visibility: 'hidden',
  link_with: ascendcl,
  install: true,
  install_dir: toolkit / 'lib64',
  install_rpath: '$ORIGIN',
)

client_sources = {
  'ascend_hal': files('../pyacl/clients/torch_npu/profiling/driver_version.c'),
  'acl_tdt_channel': files(
    '../pyacl/clients/torch_npu/allocator_options.c',
    '../pyacl/clients/torch_npu/gates.c',
    '../pyacl/clients/torch_npu/late_events.c',
    '../pyacl/clients/torch_npu/launch_queue.c',
    '../pyacl/clients/torch_npu/lines/autograd.c',
    '../pyacl/clients/torch_npu/lines/openmp.c',
    '../pyacl/clients/torch_npu/lines/queue.c',
    '../pyacl/clients/torch_npu/lines/torch_function.c',
    '../pyacl/clients/torch_npu/loader.c',
    'check/host/imports.c',
  ),
}
foreach i : range(facades.length())
  shared_library(
    facades[i],
    generated_files[2 + core_outputs.length() + i],
    client_sources.get(facades[i], []),
    c_args: '-fexceptions',  # a client's exceptions pass through its adapter
    dependencies: [dependency('dl'), dependency('threads')],
    include_directories: libacl_includes,
    link_with: ascendcl,
    override_options: ['b_asneeded=false'],
    install: true,
    install_dir: toolkit / 'lib64',
    install_rpath: '$ORIGIN',
  )
endforeach
