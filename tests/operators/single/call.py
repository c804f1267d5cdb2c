"""Runs a single operator through the C API on copies of PyTorch tensors."""

import contextlib
from dataclasses import dataclass

import torch

from operators.device import ACL_DTYPES, FILLER, GUARD_BYTES
from pyacl import api

SETTERS = {
    bool: api.aclopSetAttrBool,
    int: api.aclopSetAttrInt,
    float: api.aclopSetAttrFloat,
    str: api.aclopSetAttrString,
    list: api.aclopSetAttrListInt,
    tuple: api.aclopSetAttrListFloat,
}
PLACEMENTS = ("host", "host_independent", "const", "device")


@dataclass
class Operand:
    desc: int
    buffer: int | None
    address: int | None = None
    like: torch.Tensor | None = None

    def read(self):
        """The values in device memory. The guard bytes behind them must be untouched."""
        size = self.like.nbytes
        raw = torch.empty(size + GUARD_BYTES, dtype=torch.uint8)
        kind = api.ACL_MEMCPY_DEVICE_TO_HOST
        api.aclrtMemcpy(raw.data_ptr(), len(raw), self.address, len(raw), kind)
        assert (raw[size:] == FILLER).all()
        return raw[:size].view(self.like.dtype).reshape(self.like.shape)


class Call(contextlib.ExitStack):
    """Makes operands and attributes, and frees them on exit."""

    def desc(self, dtype, shape, layout=api.ACL_FORMAT_ND):
        desc = api.aclCreateTensorDesc(ACL_DTYPES.get(dtype, dtype), list(shape), layout)
        self.callback(api.aclDestroyTensorDesc, desc)
        return desc

    def buffer(self, address, size):
        buffer = api.aclCreateDataBuffer(address, size)
        self.callback(api.aclDestroyDataBuffer, buffer)
        return buffer

    def output(self, like):
        room = like.nbytes + GUARD_BYTES
        address = api.aclrtMalloc(room, api.ACL_MEM_MALLOC_HUGE_FIRST)
        self.callback(api.aclrtFree, address)
        api.aclrtMemset(address, room, FILLER, room)
        desc = self.desc(like.dtype, like.shape)
        return Operand(desc, self.buffer(address, like.nbytes), address, like)

    def input(self, values, placement="device"):
        """Integers and lists of them are int64."""
        if not isinstance(values, torch.Tensor):
            values = torch.tensor(values, dtype=torch.int64)
        values = values.contiguous()
        if placement == "device":
            operand, size = self.output(values), values.nbytes
            kind = api.ACL_MEMCPY_HOST_TO_DEVICE
            if size:
                api.aclrtMemcpy(operand.address, size, values.data_ptr(), size, kind)
            return operand
        desc = self.desc(values.dtype, values.shape)
        if placement == "const":
            api.aclSetTensorConst(desc, values.data_ptr(), values.nbytes)
            return Operand(desc, None)
        api.aclSetTensorPlaceMent(desc, 1 + PLACEMENTS.index(placement))
        self.callback(lambda: values)
        return Operand(desc, self.buffer(values.data_ptr(), values.nbytes), like=values)

    def attr(self, **values):
        attr = api.aclopCreateAttr()
        self.callback(api.aclopDestroyAttr, attr)
        for name, value in values.items():
            SETTERS[type(value)](attr, name, value)
        return attr

    def launch(self, op_type, inputs, outputs, stream=None, **attributes):
        attr = self.attr(**attributes) if attributes else None
        api.aclopExecuteV2(op_type, *split(inputs), *split(outputs), attr, stream)

    def run(self, op_type, inputs, output, **attributes):
        self.launch(op_type, inputs, [output], **attributes)
        api.aclrtSynchronizeStream(None)
        return output.read()


def split(operands):
    return [o.desc for o in operands], [o.buffer for o in operands]
