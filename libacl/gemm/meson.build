sources += files('gemm.c')
