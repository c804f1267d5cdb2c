"""The allocators, their statistics, and host memory."""

import ctypes
import subprocess
from pathlib import Path

import pytest
import torch
import torch_npu
from torch_npu import npu

from public_calls import cases

covers = cases.of("npu")
MIB = 1 << 20


def block(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="npu")


def mebibytes(*sizes):
    return [size // MIB for size in sizes]


@covers(
    """memory_allocated max_memory_allocated memory_reserved max_memory_reserved memory_cached
    max_memory_cached memory_stats memory_stats_as_nested_dict memory_summary memory_snapshot
    mem_get_info empty_cache reset_peak_memory_stats reset_max_memory_allocated
    reset_max_memory_cached reset_accumulated_memory_stats get_allocator_backend"""
)
def statistics():
    kept = block(31)
    block(63)
    assert npu.get_allocator_backend() == "native"
    assert mebibytes(npu.memory_allocated(), npu.max_memory_allocated()) == [32, 96]
    assert npu.memory_reserved() == npu.memory_cached() == 96 * MIB
    assert npu.mem_get_info() == ((2048 - 96) * MIB, 2048 * MIB)
    npu.empty_cache()
    assert npu.mem_get_info()[0] == (2048 - 32) * MIB
    assert npu.max_memory_reserved() == npu.max_memory_cached() == 96 * MIB
    assert [segment["address"] for segment in npu.memory_snapshot()] == [kept.data_ptr()]
    [row] = [line for line in npu.memory_summary().splitlines() if "reserved memory" in line]
    assert [cell.strip() for cell in row.split("|")[2:4]] == ["32768 KB", "98304 KB"]
    for reset in (
        npu.reset_peak_memory_stats,
        npu.reset_max_memory_allocated,
        npu.reset_max_memory_cached,
    ):
        block(15)
        reset()
        assert npu.max_memory_allocated() == npu.memory_allocated()
    assert npu.memory_stats()["allocation.all.freed"] == 4
    npu.reset_accumulated_memory_stats()
    assert npu.memory_stats_as_nested_dict()["allocation"]["all"]["freed"] == 0


@covers(
    """set_per_process_memory_fraction get_per_process_memory_fraction caching_allocator_alloc
    caching_allocator_delete"""
)
def shares_and_raw_blocks():
    address = npu.caching_allocator_alloc(MIB)
    assert mebibytes(npu.memory_allocated()) == [1]
    npu.caching_allocator_delete(address)
    assert npu.memory_allocated() == 0
    npu.set_per_process_memory_fraction(0.25)
    if hasattr(npu, "get_per_process_memory_fraction"):
        assert npu.get_per_process_memory_fraction() == 0.25
    block(400)
    with pytest.raises(RuntimeError, match="NPU out of memory"):
        block(600)


@covers("empty_virt_addr_cache", PYTORCH_NPU_ALLOC_CONF="expandable_segments:True")
def addresses_are_given_back():
    if hasattr(npu.memory, "_set_allocator_settings"):  # as the first call, it reserves addresses
        npu.memory._set_allocator_settings("expandable_segments:True")
    kept = torch.arange(5).npu()
    block(64).fill_(1)
    npu.empty_virt_addr_cache()
    assert block(96).fill_(2)[-1].item() == 2
    assert kept.tolist() == [0, 1, 2, 3, 4]


@covers(
    """host_memory_stats host_memory_stats_as_nested_dict host_empty_cache
    reset_peak_host_memory_stats reset_accumulated_host_memory_stats"""
)
def pinned_statistics():
    npu.init()
    torch.empty(MIB, dtype=torch.uint8, pin_memory=True)
    assert npu.host_memory_stats()["allocated_bytes.peak"] == MIB
    npu.host_empty_cache()
    assert npu.host_memory_stats()["allocated_bytes.freed"] == MIB
    npu.reset_peak_host_memory_stats()
    npu.reset_accumulated_host_memory_stats()
    assert set(npu.host_memory_stats_as_nested_dict()["allocated_bytes"].values()) == {0}


@covers("npurt")
def registered_host_memory():
    runtime, host, pinned = npu.npurt(), torch.arange(float(MIB)), 0x10000000
    x = torch.zeros(MIB, device="npu")
    assert runtime.npuHostRegister(host.data_ptr(), host.nbytes, pinned) == 0
    assert runtime.npuHostRegister(host.data_ptr(), host.nbytes, pinned) != 0
    host.copy_(x.copy_(host, non_blocking=True) + 1, non_blocking=True)
    npu.synchronize()
    assert torch.equal(host, torch.arange(float(MIB)) + 1)
    assert runtime.npuHostUnregister(host.data_ptr()) == 0
    assert runtime.npuHostUnregister(host.data_ptr()) != 0
    stream = ctypes.c_void_p()
    assert runtime.npuStreamCreate(ctypes.addressof(stream)) == 0
    assert runtime.npuStreamDestroy(stream.value) == 0


@covers("mem_get_info")
def swapped_memory_is_registered_host_memory():
    npu.set_device(0)
    x = torch_npu.empty_with_swapped_memory([16 * MIB], dtype=torch.float32, device="npu:0")
    assert npu.mem_get_info() == (2048 * MIB, 2048 * MIB)
    x.fill_(2).mul_(3)
    assert (x[-2:] + 1).tolist() == [7, 7]


ALLOCATOR = """
#include <stddef.h>
int aclrtMalloc(void **, size_t, int), aclrtFree(void *);
void *latest;
void *take(size_t size, int device, void *stream) { aclrtMalloc(&latest, size, 0); return latest; }
void give(void *address, size_t size, int device, void *stream) { aclrtFree(address); }
"""


def own_allocator():
    """With the variable in which it keeps its latest address."""
    path = str(Path("allocator.so").resolve())
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-lascendcl", "-o", path]
    subprocess.run(command, input=ALLOCATOR, text=True, check=True)
    return path, ctypes.c_void_p.in_dll(ctypes.CDLL(path), "latest")


@covers("NPUPluggableAllocator change_current_allocator")
def another_allocator():
    path, latest = own_allocator()
    npu.change_current_allocator(npu.NPUPluggableAllocator(path, "take", "give"))
    x = torch.ones(3).npu()
    assert x.data_ptr() == latest.value
    assert (x + 1).tolist() == [2] * 3


@covers(
    """MemPool MemPool.use_count MemPool.snapshot use_mem_pool NPUPluggableAllocator.allocator
    MemPoolContext MemPoolContext.active_pool"""
)
def a_pool():
    path, latest = own_allocator()
    allocator = npu.NPUPluggableAllocator(path, "take", "give")
    npu.set_device(0)
    pool = npu.MemPool(allocator.allocator())
    with npu.use_mem_pool(pool):
        x = torch.ones(3).npu()
        if hasattr(pool, "use_count"):
            assert pool.use_count() == 2
    assert x.data_ptr() == latest.value
    assert (x + 1).tolist() == [2] * 3
    if hasattr(pool, "snapshot"):
        assert [segment["address"] for segment in pool.snapshot()] == [latest.value]
    if hasattr(npu, "MemPoolContext"):
        context = npu.MemPoolContext(pool)
        assert context.active_pool().id == pool.id


TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"


@covers(" ".join(f"{n}Storage {n}Storage.from_buffer {n}Tensor" for n in TYPES.split()))
def typed_storages_and_tensors():
    for dtype, storage_type, tensor_type in [
        (torch.bfloat16, npu.BFloat16Storage, npu.BFloat16Tensor),
        (torch.bool, npu.BoolStorage, npu.BoolTensor),
        (torch.uint8, npu.ByteStorage, npu.ByteTensor),
        (torch.int8, npu.CharStorage, npu.CharTensor),
        (torch.float64, npu.DoubleStorage, npu.DoubleTensor),
        (torch.float32, npu.FloatStorage, npu.FloatTensor),
        (torch.float16, npu.HalfStorage, npu.HalfTensor),
        (torch.int32, npu.IntStorage, npu.IntTensor),
        (torch.int64, npu.LongStorage, npu.LongTensor),
        (torch.int16, npu.ShortStorage, npu.ShortTensor),
    ]:
        for x in (storage_type([1, 0, 1]), tensor_type([1, 0, 1])):
            assert (x.device.type, x.dtype, x.tolist()) == ("npu", dtype, [1, 0, 1])
        with pytest.raises(RuntimeError, match="Not available for NPU storage"):
            storage_type.from_buffer(bytes(8))
