"""Ranks that `torchrun` starts under `pyacl run --check`."""

import socket

from test_checked import HERE, checked

SCRIPT = HERE / "mistaken_ranks.py"
KINDS = {
    "forgotten_wait": "stream-race",
    "blank_bucket": "uninitialized-read",
    "bucket_in_use": "stream-race",
    "different_sizes": "collective-mismatch",
    "both_send_first": "collective-mismatch",
    "opposite_orders": "collective-mismatch",
}


def marked(name):
    lines = enumerate(SCRIPT.read_text(encoding="utf-8").splitlines(), 1)
    return {(str(SCRIPT), number) for number, line in lines if line.endswith(f"# {name}")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run(folder, *cases, **variables):
    """The finished process, and the kind and the lines of each finding."""
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    arguments = [*torchrun, f"--master-port={free_port()}", SCRIPT, *cases]
    result, findings = checked(folder, *arguments, GLOO_SOCKET_IFNAME="lo", **variables)
    return result, [(f["kind"], {(a["file"], a["line"]) for a in f["accesses"]}) for f in findings]


def test_each_mistake_is_one_finding_with_the_users_lines(tmp_path):
    # With its watchdog, the wheel would end the processes after the first.
    result, found = run(tmp_path, "correct_use", *KINDS, TORCH_HCCL_ASYNC_ERROR_HANDLING="0")
    assert result.returncode == 66, result.stderr
    assert found == [(kind, marked(name)) for name, kind in KINDS.items()], result.stderr


def test_programs_that_wait_for_each_other_are_reported_and_end(tmp_path):
    result, found = run(tmp_path, "both_wait_to_receive")
    assert result.returncode == 1, result.stderr
    assert found == [("collective-mismatch", marked("both_wait_to_receive"))], result.stderr
