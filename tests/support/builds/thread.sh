# The thread sanitizer. Python is not built with it, so it preloads the runtime.
# The C++ library goes with it to start it: a shell would crash in a runtime that had not started.
checks=-fsanitize=thread
settings=halt_on_error=1:allocator_may_return_null=1:die_after_fork=0:atexit_sleep_ms=0:handle_segv=0
settings+=:suppressions=$root/tests/support/builds/thread.supp
options+=(-Db_lundef=false -Doptimization=1 "-Dc_args=-O1 -g1 $checks" "-Dc_link_args=$checks")
runtime+=(TEST_SANITIZER=thread "CC=${CC:-cc} $checks" "CXX=${CXX:-c++} $checks"
    "LD_PRELOAD=$(cc -print-file-name=libtsan.so) $(cc -print-file-name=libstdc++.so)"
    "PYACL_NUM_THREADS=${PYACL_NUM_THREADS:-4}"
    "TSAN_OPTIONS=$settings:${TSAN_OPTIONS:-}" PYTEST_ADDOPTS=--capture=sys)

# Meson adds this folder to every command once it exists, which would mean a second full build.
mkdir -p "$folder/libacl/include"
