import pytest

from support.toolkit import CC, CXX, INCLUDE, ROOT, WARNINGS, run

ALL = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
WRITTEN = [name for name in ALL if (ROOT / "libacl/include" / name).exists()]
# These come from one template, so a few stand for all.
GENERATED = [name for name in ALL if name not in WRITTEN]
ALONE = WRITTEN + GENERATED[:2] + GENERATED[-1:]

languages = pytest.mark.parametrize("compiler", [[*CC, "-xc"], [*CXX, "-xc++"]], ids=["c", "c++"])


def compiles(compiler, headers, code=""):
    text = "".join(f'#include "{name}"\n' for name in headers) + code
    run([*compiler, *WARNINGS, "-fsyntax-only", f"-I{INCLUDE}", "-"], input=text, activate=False)


def test_the_promised_headers_are_installed():
    promised = {"acl/acl.h", "acl/acl_rt.h", "aclnn/acl_meta.h", "aclnn/aclnn_base.h"}
    assert promised | {"aclnn_add_custom.h", "aclnnop/aclnn_add.h", "hccl/hccl.h"} <= set(ALL)


@languages
@pytest.mark.parametrize("header", ALONE)
def test_a_header_compiles_alone(compiler, header):
    compiles(compiler, [header])


@languages
def test_all_headers_compile_together_and_twice(compiler):
    compiles(compiler, ALL + ALL)


@languages
def test_acl_h_brings_the_standard_names_that_clients_rely_on(compiler):
    compiles(compiler, ["acl/acl.h"], 'bool f(size_t a, int64_t b) { return printf("x") + a + b; }')


def test_cpp_clients_may_qualify_enums_and_mix_statuses():
    code = """
        #include <type_traits>
        static_assert(std::is_same_v<aclnnStatus, aclError>);
        static_assert(aclDataType::ACL_FLOAT == 0 && aclFormat::ACL_FORMAT_ND == 2);
    """
    compiles([*CXX, "-xc++"], ["acl/acl.h", "aclnn/acl_meta.h"], code)
