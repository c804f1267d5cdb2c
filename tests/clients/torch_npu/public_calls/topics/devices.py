"""Finding, choosing and restarting devices."""

import pytest
import torch
from torch_npu import npu

from public_calls import cases
from public_calls.cases import refused

covers = cases.of("npu")


@covers(
    """init is_available is_initialized device_count set_device current_device device device_of
    can_device_access_peer synchronize ipc_collect"""
)
def choosing():
    assert torch.npu is npu
    assert (npu.is_available(), npu.device_count(), npu.is_initialized()) == (True, 2, False)
    npu.init()
    assert npu.is_initialized()
    npu.set_device(1)
    x = torch.ones(3, device="npu")
    with npu.device(0):
        assert npu.current_device() == 0
        with npu.device_of(x):
            assert npu.current_device() == 1
    assert x.device.index == npu.current_device() == 1
    assert npu.can_device_access_peer(0, 1)
    assert not npu.can_device_access_peer(1, 1)
    npu.ipc_collect()
    npu.synchronize(1)
    assert npu.current_stream(1).query()
    assert x.to("npu:0").tolist() == [1] * 3


@covers(
    """get_device_name get_device_properties get_device_capability get_soc_version
    is_bf16_supported current_blas_handle utils.get_cann_version utils.is_support_inf_nan
    utils.is_force_overflow_check"""
)
def describing():
    properties = [npu.get_device_properties(device) for device in (0, 1)]
    assert properties[1].name == npu.get_device_name(1) == "Ascend910B2"
    assert properties[1].total_memory == 2 << 30
    if getattr(properties[0], "uuid", None):
        assert properties[0].uuid.bytes != properties[1].uuid.bytes
    assert npu.get_soc_version() == 221
    assert npu.is_bf16_supported()
    assert npu.utils.is_support_inf_nan()
    if hasattr(npu.utils, "is_force_overflow_check"):
        assert not npu.utils.is_force_overflow_check()
    assert npu.get_device_capability() is None
    assert npu.current_blas_handle() is None
    assert npu.utils.get_cann_version() == torch.version.cann == "9.2.0"


@covers("utilization")
def busy_share():
    assert 0 <= npu.utilization(0) <= 100


@covers("set_device_limit get_device_limit set_stream_limit get_stream_limit reset_stream_limit")
def limits_on_cores_are_read_back():
    npu.set_device(0)
    npu.set_device_limit(0, cube_num=6, vector_num=12)
    of_device, stream = {"cube_core_num": 6, "vector_core_num": 12}, npu.Stream()
    assert npu.get_device_limit(0) == of_device
    npu.set_stream_limit(stream, cube_num=2, vector_num=4)
    assert npu.get_stream_limit(stream) == {"cube_core_num": 2, "vector_core_num": 4}
    with npu.stream(stream):
        assert (torch.ones(2).npu() + 1).tolist() == [2, 2]
    npu.reset_stream_limit(stream)
    assert npu.get_stream_limit(stream) == of_device


@covers("restart_device stop_device stress_detect check_uce_in_memory")
def recovery():
    x = torch.ones(3).npu()
    with refused("stop_device"):
        npu.stop_device(0)
    with refused("stress_detect"):
        npu.stress_detect()
    assert npu.check_uce_in_memory(0) == 0
    npu.restart_device(0)
    assert (x + 1).tolist() == [2] * 3
    before = npu.current_stream().npu_stream
    npu.restart_device(0, rebuild_all_resources=True)
    assert npu.current_stream().npu_stream != before
    with pytest.raises(RuntimeError, match="unsafe data"):
        x + 1
    x.copy_(torch.zeros(3))
    assert (x + 1).tolist() == [1] * 3


@covers("obfuscation_initialize obfuscation_calculate obfuscation_finalize")
def obfuscation():
    descriptor, x = torch.zeros(1, dtype=torch.int32).npu(), torch.ones(2, 8).npu()
    with refused("obfuscation"):
        npu.obfuscation_initialize(8, 0, 1, data_type=torch.float32)
    with refused("obfuscation"):
        npu.obfuscation_calculate(descriptor, x, descriptor)
    with refused("obfuscation"):
        npu.obfuscation_finalize(descriptor)


@covers("init")
def private_calls_that_need_a_chip():
    npu.init()
    for name, arguments, reason in [
        ("_sleep", [1000], "cycles"),
        ("_aclnn_reselect_static_kernel", [], "static kernels"),
        ("_aclnn_reselect_static_kernel_with_path", ["."], "static kernels"),
    ]:
        if hasattr(npu, name):
            with refused(reason):
                getattr(npu, name)(*arguments)


@covers("set_device", CPU_AFFINITY_CONF="1,npu_affine:1")
def a_request_to_bind_threads():
    npu.set_device(0)
    x = torch.ones(3, device="npu", requires_grad=True)
    (x * x).sum().backward()
    assert x.grad.tolist() == [2] * 3


@covers(
    """manual_seed manual_seed_all seed seed_all initial_seed get_rng_state set_rng_state
    get_rng_state_all set_rng_state_all"""
)
def random_numbers():
    def draw():
        return [torch.rand(8, device=f"npu:{device}").tolist() for device in (0, 1)]

    def seeds():
        return [generator.initial_seed() for generator in npu.default_generators]

    npu.manual_seed_all(3)
    npu.manual_seed(4)
    assert (npu.initial_seed(), seeds()) == (4, [4, 3])
    one, both, first = npu.get_rng_state(1), npu.get_rng_state_all(), draw()
    npu.set_rng_state(one, 1)
    second = draw()
    assert first[0] != second[0]
    assert first[1] == second[1]
    npu.set_rng_state_all(both)
    assert draw() == first
    npu.seed()
    assert seeds()[0] != 4
    assert seeds()[1] == 3
    npu.seed_all()
    assert seeds()[0] == seeds()[1] != 3
