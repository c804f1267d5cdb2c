# The usual build, on an x86-64 CPU with nothing past SSE3.
source "$root/tests/support/builds/emulated.bash"
folder=$root/build
emulate generic qemu-x86_64 -cpu qemu64
