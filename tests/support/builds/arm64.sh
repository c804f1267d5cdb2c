# Cross-built for arm64, and run on a CPU with nothing past ARMv8.0.
source "$root/tests/support/builds/emulated.bash"
[ "$3" != test ] || "$root/dev" build
options=(--cross-file "$root/tests/support/builds/arm64.ini" --prefix "$folder/site/pyacl/toolkit"
    -Dtests=true -Dwerror=true)
runtime+=(CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++)
emulate "generic neon" qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a72
