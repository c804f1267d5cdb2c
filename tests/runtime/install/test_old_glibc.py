"""The toolkit calls only what glibc 2.28 has, so that the portable wheel can be built."""

import re

import pytest

from support.toolkit import CC, PREFIX, run

OLDEST = (2, 28)

# A newer system's headers and libgcc choose these by themselves.
IMPLIED = re.compile(r"[fl]?stat(at)?(64)?|__isoc23_\w+|_dl_find_object")


def versioned_symbols(path):
    """Each name with a version of glibc, and whether the file defines it."""
    table = run(["readelf", "--dyn-syms", "--wide", path], activate=False).stdout
    for section, name, minor in re.findall(r"(\w+) (\w+)@@?GLIBC_2\.(\d+)", table):
        yield name, (2, int(minor)), section != "UND"


@pytest.mark.unsanitized("a sanitizer takes over the C library's functions")
def test_no_function_is_newer_than_the_oldest_glibc():
    # A function that only moved or changed is still exported under its old version too.
    old = set()
    for library in ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"):
        path = run([*CC, f"-print-file-name={library}"], activate=False).stdout.strip()
        symbols = versioned_symbols(path)
        old |= {name for name, version, is_defined in symbols if is_defined and version <= OLDEST}
    files = [path for path in PREFIX.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    imported = [(path.name, *symbol) for path in binaries for symbol in versioned_symbols(path)]
    assert "malloc" in {name for _, name, _, _ in imported}
    assert [
        (file, name)
        for file, name, version, _ in imported
        if version > OLDEST and name not in old and not IMPLIED.fullmatch(name)
    ] == []
