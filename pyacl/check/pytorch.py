"""Findings that came through torch_npu: what mistake each shows, and its fix in PyTorch's words."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from pyacl.check.findings import Access, Call, Finding
from pyacl.check.source import StreamBlock, stream_block

_CURRENT = "torch.npu.current_stream()"
_WORDS = (
    (r"^host code (\w+) a block of pinned memory", r"the CPU \1 a pinned tensor"),
    (r"pinned tensor that went back to its pool", "pinned tensor that was dropped"),
    (r" takes a value from \S+, but nothing wrote .*", " reads an element that nothing wrote"),
    (r"a block that went back to its pool", "a tensor that was dropped"),
    (r"of a pool's block of", "of a tensor's storage of"),
    (r" bytes that (?=\w+ on stream)", " a tensor that "),
    (r"with no order between them", "with no wait between them"),
    (r"^host code (\w+) byte \d+ of pinned memory", r"the CPU \1 a pinned tensor"),
    (r"^host code (\w+) byte \d+ of host memory", r"the CPU \1 a tensor"),
    (
        r" computes from (\S+), but nothing wrote byte \d+ of its [^,]*$",
        r" computes from a tensor (\1) with elements that nothing wrote",
    ),
    (r"(computes from .*), but nothing wrote byte \d+ of its [^,]*$", r"\1, which nothing wrote"),
)


class Mistake(NamedTuple):
    identity: Hashable  # equal for the findings that one change to the program would end
    fix: str


def _line(call: Call | None) -> Hashable:
    return call and (call.frame.place, call.inner)


def _block(call: Call) -> StreamBlock | None:
    """A captured call runs on the stream of its replay, and a step on that of its forward call."""
    return stream_block(call.replay or [*call.stack, *call.forward])


def _stream(call: Call) -> str:
    block = _block(call)
    return block.stream if block else _CURRENT


def _is_collective(call: Call) -> bool:
    files = (frame.file or "" for frame in call.stack)
    return (call.name or "").startswith("Hccl") or any(
        file.endswith("/torch/distributed/distributed_c10d.py") for file in files
    )


def _function(access: Access) -> Hashable:
    return access.stream, access.call.frame.file, access.call.frame.function


def _missing_wait(finding: Finding) -> Mistake:
    """The wait belongs at the edge of a `with` block, wherever that block is called from."""
    now, earlier = (access.call for access in finding.accesses)
    waiter, awaited = _block(now), _block(earlier)
    if _is_collective(earlier) and not _is_collective(now) and awaited in (None, waiter):
        return Mistake(
            ("collective", _line(earlier)),
            "call `work.wait()` first, on the stream that uses the tensor; `work` is what the "
            "collective returned",
        )
    if waiter == awaited:
        # Races on what indices name are proved too late for the runtime to find their common wait.
        is_indexed = re.search(": (page or row|element) ", finding.message)
        places = map(_function, finding.accesses) if is_indexed else map(_line, (now, earlier))
        return Mistake(
            ("wait", *places),
            "make the later stream wait first: `later.wait_stream(earlier)`, or "
            "`later.wait_event(event)` for an event recorded after the earlier work",
        )
    wait = f"{waiter.stream if waiter else _CURRENT}.wait_stream"
    fix = f"call `{wait}({awaited.stream if awaited else _CURRENT})` "
    if now.backward and not (now.replay or earlier.backward) and now.frame in now.forward:
        fix += "before the backward pass"
    elif waiter is not None:
        fix += f"before the `with` at line {waiter.line}"
    else:
        fix += "before the tensor is used"
    return Mistake(("wait", waiter, awaited), fix)


def _reused_block(former: Call, earlier: Call) -> Mistake:
    """The tensors that one `with` block makes for another stream, or takes from it, are alike."""
    if _is_collective(earlier):
        fix = "keep the tensor alive until `work.wait()`, or call `tensor.record_stream(stream)`"
    else:
        fix = (
            f"call `tensor.record_stream({_stream(earlier)})` on the tensor of the earlier access "
            "and any used like it, or keep them alive until that work is waited for"
        )
    return Mistake(("reuse", _block(former) or _block(earlier) or _line(former)), fix)


def _is_used_before_its_stream_is_ready(finding: Finding) -> bool:
    """The pool may give a stream the memory that its own queued work still uses."""
    now, earlier = (access.call for access in finding.accesses)
    if finding.allocated is None or not finding.is_of_block or _is_collective(earlier):
        return False
    return _stream(finding.allocated) == _stream(earlier) != _stream(now)


def _early_host_access(copy: Call, is_download: bool) -> Mistake:
    wait = (
        f"`{_stream(copy)}.synchronize()`, or `event.synchronize()` on an event recorded after "
        "the copy"
    )
    fix = (
        f"a copy with non_blocking=True returns at once, so first call {wait}"
        if is_download
        else f"the upload may still be reading it, so use a new pinned tensor, or first call {wait}"
    )
    return Mistake(("host", is_download, _line(copy)), fix)


def _overtakes_the_wheel(finding: Finding) -> bool:
    return " can overtake " in finding.message and finding.accesses[1].call.is_through_torch


def _conflict(finding: Finding) -> Mistake | None:
    if len(finding.accesses) != 2:
        return None
    now, earlier = finding.accesses
    if _overtakes_the_wheel(finding):
        return Mistake(
            ("queue", _line(now.call)),
            "read `stream.npu_stream` again just before this call, which empties the wheel's "
            "queue; in C++, take `stream()` and not `stream(false)`",
        )
    if now.stream == earlier.stream or now.argument == "task group":
        return None  # the runtime's own words say more
    if finding.former is not None and not _is_used_before_its_stream_is_ready(finding):
        return _reused_block(finding.former, earlier.call)
    if finding.kind == "missing-sync" and (now.call.name is None or not finding.is_on_device):
        return _early_host_access(earlier.call, earlier.action == "write")
    return _missing_wait(finding)


def mistake_of(finding: Finding) -> Mistake | None:
    """None if the runtime's own fix, and folding by lines, are the best that there is."""
    call = finding.calls[0]
    tensor = _line(finding.allocated) if finding.is_of_block else _line(call)
    match finding.kind:
        case "stream-race" | "missing-sync":
            return _conflict(finding)
        case "uninitialized-read" if re.search(r" from (page or row|element) ", finding.message):
            fix = "correct the indices, or write that part first; `torch.zeros` writes all of it"
            return Mistake(("unwritten", tensor), fix)
        case "uninitialized-read" if finding.what == "a graph's block" and not call.replay:
            fix = "call `graph.replay()` first, since a capture computes nothing; if it was made "
            return Mistake(("unwritten", tensor), f"{fix}by `torch.empty`, write all of it")
        case "uninitialized-read":
            fix = (
                "make the tensor with `torch.zeros`, or write it before it is read: `torch.empty` "
            )
            return Mistake(("unwritten", tensor), f"{fix}keeps whatever its memory held")
        case "use-after-free" if call.replay or (call.name or "").startswith("aclmdlRIExecute"):
            fix = "keep the tensor alive as long as the graph, and `copy_` new values into it: a "
            return Mistake(("dropped", tensor), f"{fix}replay uses the addresses of its capture")
        case "use-after-free":
            fix = "keep the tensor, with its storage at full size, for as long as it is used"
            return Mistake(("dropped", tensor), fix)
        case "host-access":
            fix = "take `tensor.cpu()` first: an NPU tensor's `data_ptr()` is no host address"
            return Mistake(finding.lines, fix)
        case "out-of-bounds":
            fix = "make the tensor larger, or correct the view's sizes, strides or storage offset"
            return Mistake(("bounds", tensor, _line(call)), fix)
    return None


def translate(finding: Finding) -> None:
    """Gives it PyTorch's words, and its mistake's identity as its key."""
    is_pytorchs = finding.is_through_torch or _overtakes_the_wheel(finding)
    if is_pytorchs and (mistake := mistake_of(finding)):
        finding.key, finding.fix = mistake
        if finding.former is not None:
            finding.message = finding.message.replace(" bytes that ", " a new tensor whose memory ")
            finding.message = re.sub(r" (reads|writes),", r" still \1,", finding.message)
        for pattern, words in _WORDS:
            finding.message = re.sub(pattern, words, finding.message)
