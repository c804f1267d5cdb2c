# Clang in place of the system's compiler, for the library and for the tests' programs.
tools+=("CC=$(command -v ccache || true) clang")
runtime+=(CC=clang CXX=clang++)
