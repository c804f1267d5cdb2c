# The usual build, but the avx512 kernels run on a model of their instructions, which needs only AVX2.
tools+=("CC=$root/tests/support/soft_avx512/cc")
runtime+=("MODEL_CPU=${MODEL_CPU:-zen4}")
