# The fuzzers of tests/robustness/fuzz/. `./dev fuzz` builds only those that it runs.
tools+=("CC=$(command -v ccache) clang")
options+=(-Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1
    "-Dc_args=-gline-tables-only -fno-omit-frame-pointer -fno-sanitize=pointer-overflow")

# Meson adds this folder to every command once it exists, which would mean a second full build.
mkdir -p "$folder/libacl/include"
