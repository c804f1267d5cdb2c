import ctypes
import re
import shlex
import shutil
import sys

import pytest

from support.toolkit import (
    ATB_PREFIXES,
    CC,
    INCLUDE,
    LIB,
    PREFIX,
    ROOT,
    UNSUPPORTED,
    compile_c,
    run,
)

LIBRARIES = sorted(LIB.glob("*.so"))
MAIN_JOB = ROOT / "samples/add_custom/main.c"
STRICT = ["-Wl,--as-needed", "-Wl,--no-undefined"]


def exports(library):
    listing = run(["nm", "--dynamic", "--defined-only", library]).stdout
    return {line.split()[-1] for line in listing.splitlines()}


def declared():
    text = "".join(path.read_text() for path in INCLUDE.rglob("*.h"))
    return set(re.findall(r"^(?!typedef|static)\w[\w *]*?\b(\w+)\(", text, re.MULTILINE))


@pytest.mark.parametrize(
    "names",
    [
        "ascendcl",
        "ascendcl nnopbase opapi",
        "opapi nnopbase ascendcl",
        "ascendcl nnopbase cust_opapi",
        "ascendcl cust_opapi acl_op_compiler nnopbase opapi",
    ],
)
def test_the_main_job_links_with(names, tmp_path):
    program = compile_c([MAIN_JOB], tmp_path / "main", STRICT, libraries=names.split())
    assert run([program]).stdout == "test pass\n"


@pytest.mark.parametrize(
    ("library", "function"),
    [
        ("nnopbase", "aclCreateTensor"),
        ("opapi", "aclnnAdd"),
        ("cust_opapi", "aclnnAddCustom"),
        ("hccl", "HcclAllReduce"),
        ("hccl", "HcclGroupStart"),
        ("hcomm", "HcclGroupStart"),
    ],
)
def test_a_library_links_and_loads_by_itself(library, function, tmp_path):
    source = tmp_path / "main.c"
    source.write_text(
        f"void {function}(void); void (*volatile used)(void) = {function};"
        "int main(void) { return !used; }"
    )
    flags = [*STRICT, f"-Wl,-rpath,{LIB}"]
    program = compile_c([source], tmp_path / "main", flags, libraries=[library])
    run([program], {"LD_LIBRARY_PATH": None})


def test_the_libraries_share_one_state():
    runtime, objects, operators = (
        ctypes.CDLL(LIB / f"lib{name}.so") for name in ("ascendcl", "nnopbase", "opapi")
    )
    objects.aclCreateIntArray.restype = ctypes.c_void_p
    array = ctypes.c_void_p(objects.aclCreateIntArray((ctypes.c_int64 * 1)(), ctypes.c_uint64(1)))
    assert runtime.aclDestroyIntArray(array) == 0
    assert objects.aclDestroyIntArray(array) != 0

    runtime.aclGetRecentErrMsg.restype = ctypes.c_char_p
    assert operators.aclnnAddCustomGetWorkspaceSize(None, None, None, None, None) == 161001
    assert b"aclnnAddCustom" in runtime.aclGetRecentErrMsg()


def test_the_exports_are_exactly_the_declared_functions():
    exported = set().union(*map(exports, LIBRARIES))
    # The other libraries jump into libascendcl.so through these tables.
    tables = {name for name in exported if "pyacl_private_" in name}
    atb = {name for name in exported if name.startswith(ATB_PREFIXES)}
    for_wheels = ("mstx", "asdFft", "hal", "_ZN2ge", "_ZNK2ge")
    wheels = {name for name in exported if name.startswith(for_wheels)}
    assert exported - tables - atb - wheels - UNSUPPORTED == declared()


@pytest.mark.unsanitized("it needs the sanitizer's library too")
@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_a_library_needs_only_libc(library):
    dynamic = run(["readelf", "--dynamic", library], {"LC_ALL": "C"}).stdout
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        assert re.match(r"(libascendcl|libc|libm|libpthread|libdl|ld-linux.*)\.so", name)
    assert f"soname: [{library.name}]" in dynamic
    assert set(re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)) <= {"$ORIGIN"}


def test_no_symlink_and_nothing_that_shadows_the_posix_acl_library():
    assert [p for p in PREFIX.rglob("*") if p.is_symlink() or p.name.startswith("libacl.so")] == []


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    return shutil.copytree(PREFIX, tmp_path_factory.mktemp("moved") / "tool kit")


def test_it_loads_after_a_library_that_is_greedy_for_thread_local_room(tmp_path):
    (tmp_path / "greedy.c").write_text(
        "_Thread_local char room[1300];\nchar *address(void) { return room; }\n"
    )
    flags = ["-shared", "-fPIC", "-ftls-model=initial-exec"]
    greedy = compile_c([tmp_path / "greedy.c"], tmp_path / "greedy.so", flags, [])
    script = "import ctypes, sys; list(map(ctypes.CDLL, sys.argv[1:]))"
    run([sys.executable, "-S", "-c", script, greedy, LIB / "libascendcl.so"])


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_pkg_config_follows_a_moved_toolkit(moved, tmp_path):
    env = {"PKG_CONFIG_PATH": moved / "lib64/pkgconfig"}
    flags = shlex.split(run(["pkg-config", "--cflags", "--libs", "pyacl"], env).stdout)
    run([*CC, MAIN_JOB, *flags, "-o", tmp_path / "main"], activate=False)
    assert run([tmp_path / "main"], {"LD_LIBRARY_PATH": moved / "lib64"}).stdout == "test pass\n"
    assert flags[0].startswith(f"-I{moved}")


@pytest.mark.parametrize(("version", "found"), [("0.1", True), ("99", False)])
def test_cmake_follows_a_moved_toolkit(moved, tmp_path, version, found):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(client NONE)
        find_package(pyacl {version} REQUIRED)
        get_target_property(file pyacl::opapi IMPORTED_LOCATION)
        get_target_property(hccl pyacl::hccl IMPORTED_LOCATION)
        message(STATUS "${{file}} ${{hccl}}")
    """)
    command = ["cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={moved}"]
    result = run(command, cwd=tmp_path, activate=False, check=found)
    assert (f"{moved}/lib64/libopapi.so {moved}/lib64/libhccl.so" in result.stdout) == found


def test_the_environment_serves_existing_build_scripts(tmp_path):
    script = """
        test -f "$DDK_PATH/runtime/include/acl/acl.h"
        test -f "$NPU_HOST_LIB/libascendcl.so"
        test -d "$ASCEND_HOME_PATH/compiler"
        test -d "$ASCEND_OPP_PATH"
        "$@" -lascendcl -lnnopbase -lopapi -o main
        ./main
    """
    assert run(["sh", "-exc", script, "sh", *CC, MAIN_JOB], cwd=tmp_path).stdout == "test pass\n"
