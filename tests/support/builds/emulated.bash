# For the builds that run under qemu-user. Python stays on this CPU, with the usual build's package,
# and tests/support/emulation/plugin.py sends what the tests run to the emulator.

# emulate "ISAS" QEMU [OPTION...], with the instruction sets that the CPU has, the best last.
emulate() {
    runtime+=("EMULATED_ISAS=$1" "EMULATOR=${*:2} ${QEMU_OPTIONS:-}" "EMULATED_BUILD=$folder"
        "PYTHONPATH=$root/build/site" "PYTEST_ADDOPTS=-p support.emulation.plugin")
}

case ${3:-} in
build | test | accuracy) ;;
*) echo "dev: the $2 build has only the commands build, test and accuracy" >&2; exit 2 ;;
esac
