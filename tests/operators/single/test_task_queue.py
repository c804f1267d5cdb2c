"""The task queue sample, with the runtime's freed memory overwritten as well as the program's."""

from support.toolkit import ROOT, compile_c, run


def test_queued_work_reads_nothing_that_was_freed(tmp_path):
    source = ROOT / "samples" / "task_queue" / "main.c"
    program = compile_c([source], tmp_path / "sample", libraries=("ascendcl", "acl_op_compiler"))
    # glibc fills freed blocks, except those that it keeps in its per-thread caches.
    tunables = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"
    assert run([program], {"GLIBC_TUNABLES": tunables}).stdout == "test pass\n"
