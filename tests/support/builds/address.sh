# The address, leak and undefined-behaviour sanitizers. Python is not built with them, so it preloads
# their runtime, and is not searched for leaks. Programs that the tests compile are.
checks="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"

# Unrolled kernels take ten times as long to compile with a branch at each access. A null or wild
# pointer is still caught where it is used.
quick="-O1 -g1 -fno-sanitize=null,pointer-overflow,object-size -fno-sanitize-address-use-after-scope"
quick+=" --param=asan-instrumentation-with-call-threshold=40"

# Some tests crash on purpose, and expect the signal. ASAN_OPTIONS=handle_segv=1 gives a crash's stack.
settings=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=12:handle_segv=0
settings+=:use_sigaltstack=0 # it would report its own use of a cancelled thread's stack

options+=(-Db_lundef=false -Doptimization=1 "-Dc_args=$checks $quick" "-Dc_link_args=$checks")
runtime+=(TEST_SANITIZER=address PYTEST_ADDOPTS=--capture=sys
    "CC=${CC:-cc} $checks -fno-sanitize=null" "CXX=${CXX:-c++} $checks -fno-sanitize=null"
    "LD_PRELOAD=$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so)"
    "ASAN_OPTIONS=$settings:${ASAN_OPTIONS:-}"
    UBSAN_OPTIONS=print_stacktrace=1)

# Meson adds this folder to every command once it exists, which would mean a second full build.
mkdir -p "$folder/libacl/include"
