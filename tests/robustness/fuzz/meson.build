# Each target has two programs: replay_NAME, in every build, and with -Dfuzz=true fuzz_NAME, which
# libFuzzer drives. There the operators' programs are made for each instruction set, as NAME_ISA.
fuzz_table = custom_target(
  'fuzz_table',
  input: ['table.py', generated_files[0]],
  output: 'table.c',
  command: [python, '-B', '@INPUT0@', '@OUTPUT@'],
)
target_sources = {
  'operators': [fuzz_table] + files(
    'call_mutation.c',
    'call_text.c',
    'operators.c',
    'storage.c',
    'submit_single.c',
    'submit_two_phase.c',
  ),
  'sequences': [generated_files[0]] + files(
    'sequence_collectives.c',
    'sequence_memory.c',
    'sequence_operators.c',
    'sequences.c',
  ),
  'peer': [generated_files[0]] + files('peer.c'),
  'parsers': files('parsers.c'),
}
coverage = ['-fsanitize-coverage=inline-8bit-counters,pc-table']

libraries = {'': [core] + kernel_libraries}
aliases = {'': []}
drivers = {'replay': {'sources': files('replay.c'), 'link_args': []}}
if get_option('fuzz')
  drivers += {'fuzz': {'sources': [], 'link_args': ['-fsanitize=fuzzer']}}
  fuzz_core = static_library(
    'fuzz_core',
    sources + generated_sources,
    # Without -fwrapv, a size that overflows is a finding.
    c_args: coverage + ['-fno-wrapv', '-include', 'one_isa.h'],
    include_directories: libacl_includes,
    dependencies: system_libraries,
  )
  libraries = {}
  foreach isa, flags : isa_flags
    kernels = static_library(
      f'fuzz_kernels_@isa@',
      kernel_sources,
      c_args: flags + ['-DKERNEL_ISA=fuzzed', '-DSIMD_' + isa.to_upper(), '-fno-sanitize=undefined'],
      include_directories: libacl_includes,
    )
    libraries += {f'_@isa@': [fuzz_core, kernels]}
    missing = []
    foreach entry : isa == 'avx512' ? [] : ['bf16', 'bf16_subnormal']
      missing += f'-Wl,--defsym=microkernel_@entry@_fuzzed=microkernel_f32_fuzzed'
    endforeach
    aliases += {f'_@isa@': missing}
  endforeach
endif

foreach name, own : target_sources
  # Only this target has some of the library's code in it.
  is_parsers = name == 'parsers'
  wrapping = is_parsers ? ['-Wl,--wrap=getenv,--wrap=fopen,--wrap=dlopen'] : []
  instruments = is_parsers ? coverage : ['-fno-sanitize=all']
  target = static_library(
    name,
    own + files('target.c'),
    c_args: get_option('fuzz') ? instruments : [],
    include_directories: libacl_includes,
    override_options: ['optimization=1'],
  )
  foreach suffix, library : libraries
    foreach driver, parts : drivers
      executable(
        f'@driver@_@name@@suffix@',
        parts['sources'],
        link_args: parts['link_args'] + wrapping + aliases[suffix],
        include_directories: libacl_includes,
        link_whole: target,
        link_with: library,
        dependencies: system_libraries,
      )
    endforeach
  endforeach
endforeach
