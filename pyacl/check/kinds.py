"""The kinds of finding: what each is, and how it is usually mended."""

KINDS = {
    "out-of-bounds": (
        "A view, copy or kernel leaves its allocation",
        "Allocate more, or correct the shape, strides, offset or size.",
    ),
    "use-after-free": (
        "Freed memory is used, or was freed under queued work",
        "Keep the memory until its last use. Keep a graph's inputs, and `copy_` into them.",
    ),
    "invalid-free": (
        "A double free, an interior address, or the wrong free call",
        "Free each allocation once, by its start, with the call that pairs with its maker.",
    ),
    "uninitialized-read": (
        "An operator computes from device bytes that nothing wrote",
        "Write the memory first. In PyTorch, use `torch.zeros` in the place of `torch.empty`.",
    ),
    "stream-race": (
        "Two streams touch the same bytes, one writing, with no order between them",
        (
            "Make the later stream wait for an event after the earlier work. In PyTorch, that is "
            "`wait_stream`, or `work.wait()` for a collective. A tensor that is dropped while "
            "another stream uses it needs `record_stream`."
        ),
    ),
    "missing-sync": (
        "The host touches bytes that queued work uses, with no wait between them",
        "Synchronise the stream, or an event after that work, first.",
    ),
    "host-access": (
        "Host code dereferences a device address",
        "Copy between device and host memory with `aclrtMemcpy`, or in PyTorch with `.cpu()`.",
    ),
    "stale-handle": (
        "A destroyed or wrong-kind handle is used",
        "Pass a live handle of the kind that the call takes.",
    ),
    "leak": (
        "Objects or memory are never released",
        "Release each one when its work is over.",
    ),
    "collective-mismatch": (
        "Ranks ask for different things, or wait for each other in a ring",
        "Make the same calls on every rank, in the same order.",
    ),
    "not-on-chip": (
        "A chip refuses a call that pyacl can run",
        "Use a type, shape or operator that the chip takes. The message names the limit.",
    ),
}
