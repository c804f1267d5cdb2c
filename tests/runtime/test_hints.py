"""What frameworks ask on their way up: options, capabilities, the log, and what is refused."""

import ctypes
import sys

import pytest

from pyacl import AclError, api
from support.toolkit import LIB, UNSUPPORTED, UNSUPPORTED_GETTERS, run


@pytest.mark.parametrize("name", sorted(UNSUPPORTED))
def test_an_unsupported_call_fails_by_name(name):
    library = ctypes.CDLL(LIB / "libascendcl.so")
    assert library[name]() == (0 if name in UNSUPPORTED_GETTERS else api.ACL_ERROR_API_NOT_SUPPORT)
    assert api.aclGetRecentErrMsg().startswith(f"{name}: pyacl does not support ")


def test_compile_options_are_read_back():
    assert api.aclGetCompileopt(api.ACL_OP_JIT_COMPILE) == "disable"
    api.aclSetCompileopt(api.ACL_PRECISION_MODE, "x" * 4095)
    with pytest.raises(AclError, match="value has 4096 bytes"):
        api.aclSetCompileopt(api.ACL_PRECISION_MODE, "y" * 4096)
    assert api.aclGetCompileopt(api.ACL_PRECISION_MODE) == "x" * 4095
    assert api.aclGetCompileoptSize(api.ACL_PRECISION_MODE) == 4096


def test_an_option_is_not_written_to_a_short_buffer():
    buffer = ctypes.create_string_buffer(7)
    read = ctypes.CDLL(LIB / "libacl_op_compiler.so").aclGetCompileopt
    assert read(api.ACL_OP_JIT_COMPILE, buffer, ctypes.c_size_t(7)) == api.ACL_ERROR_INVALID_PARAM
    assert buffer.value == b""


def test_system_parameters_are_read_back():
    for value in (2, 0):
        api.aclrtSetSysParamOpt(api.ACL_OPT_DETERMINISTIC, value)
        assert api.aclrtGetSysParamOpt(api.ACL_OPT_DETERMINISTIC) == value


@pytest.mark.parametrize(
    ("call", "arguments", "text"),
    [
        (api.aclGetCompileopt, (64,), "opt is 64"),
        (api.aclSetCompileopt, (-1, ""), "opt is -1"),
        (api.aclrtCtxSetSysParamOpt, (64, 0), "opt is 64"),
        (api.aclrtSetDeviceSatMode, (api.ACL_RT_OVERFLOW_MODE_SATURATION,), "gives infinity"),
        (api.aclGetDeviceCapability, (9, 0), "deviceId is 9"),
        (api.aclGetDeviceCapability, (0, 3), "deviceInfo is 3"),
    ],
)
def test_bad_arguments_are_named(call, arguments, text):
    with pytest.raises(AclError, match=text):
        call(*arguments)


def test_capabilities_and_version():
    cores = api.aclGetDeviceCapability(0, api.ACL_DEVICE_INFO_VECTOR_CORE_NUM)
    assert cores == api.pyaclGetThreadCount()
    assert api.aclsysGetCANNVersion(api.ACL_PKG_NAME_CANN) == "9.2.0"
    assert api.aclsysGetCANNVersion(api.ACL_PKG_NAME_DRIVER) == "25.0.RC1"


@pytest.mark.parametrize(
    ("level", "expected"), [(None, ""), ("3", ""), (" 2 ", "[WARNING] f a.c:7: 100%s\n")]
)
def test_the_log_is_shown_from_the_chosen_level(level, expected):
    script = """import ctypes
ctypes.CDLL("libascendcl.so").aclAppLog(2, b"f", b"a.c", 7, b"%d%s", 100, b"%s")"""
    result = run([sys.executable, "-c", script], {"ASCEND_GLOBAL_LOG_LEVEL": level})
    assert result.stderr == expected
