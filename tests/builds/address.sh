# The address and undefined-behaviour sanitizers. Python is not built with them, so it preloads one.
options+=(-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=true
    "-Dc_args=-g1 -fno-sanitize-recover=all")
runtime+=("LD_PRELOAD=$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so)"
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1)
