# The usual build, on a Haswell: AVX2 and no AVX-512. qemu warns of the features that are taken off.
source "$root/tests/builds/emulated.bash"
folder=$root/build
emulate "generic avx2" qemu-x86_64 -cpu Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid
