"""What a PyTorch program sees when a job goes wrong. The jobs are in ranks/failures.py."""

import json
import signal
import sys

import pytest
from jobs import HERE, finish, torchrun
from programs import python

DISAGREEMENT = (
    "rank 0 asked for HcclAllReduce of 8 float32 by sum; rank 1 asked for HcclAllReduce of 7"
)


def jobs(*names):
    return pytest.mark.parametrize("failure", names)


def rarely(name):
    return pytest.param(name, marks=pytest.mark.every_job)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    chosen = [item.callspec.params for item in request.session.items if hasattr(item, "callspec")]
    names = [each["failure"] for each in chosen if "failure" in each]
    result = python(HERE / "ranks/failures.py", tmp_path_factory.mktemp("failures"), *names)
    return {
        name: ranks
        for line in result.stdout.splitlines()
        for name, ranks in json.loads(line).items()
    }


@pytest.fixture
def ranks(outcomes, failure):
    return outcomes[failure]


def assert_survived(rank, message):
    assert rank["status"] == 0, rank
    assert rank["out"].startswith("caught "), rank
    assert message in rank["out"]
    assert rank["out"].endswith("then 2.0\n")


@jobs(
    "disagree_with_more_queued",
    *map(rarely, ["disagree", "disagree_in_blocking_wait", "disagree_behind_the_queue"]),
)
def test_ranks_that_disagree_catch_the_error_and_go_on(ranks):
    for rank in ranks:
        assert_survived(rank, DISAGREEMENT)


@pytest.mark.cure("watchdog")
@jobs("disagree_and_poll")
def test_the_watchdog_leaves_the_error_to_the_program(ranks):
    sys.stderr.write(ranks[0]["err"])
    for rank in ranks:
        assert_survived(rank, DISAGREEMENT)


@jobs("killed", rarely("killed_in_backward"))
def test_a_rank_outlives_one_that_is_killed(ranks):
    assert ranks[1]["status"] == -signal.SIGKILL
    assert_survived(ranks[0], "rank 1 ")


@jobs("disagree_unnoticed")
def test_destroying_the_group_raises_a_failure_that_nobody_saw(ranks):
    for rank in ranks:
        assert rank["status"] == 1, rank
        assert DISAGREEMENT in rank["err"]


@jobs("uncaught")
def test_an_uncaught_exception_ends_both_ranks(ranks):
    assert [rank["status"] for rank in ranks] == [1, 1], ranks
    assert "KeyError: 'a mistake'" in ranks[1]["err"]
    assert "HcclAllReduce: rank 1 " in ranks[0]["err"]


@jobs("no_destroy")
def test_a_group_need_not_be_destroyed(ranks):
    assert [rank["status"] for rank in ranks] == [0, 0], ranks


@jobs(rarely("too_few_devices"), "all_on_one_device")
def test_a_rank_without_a_device_of_its_own_is_told_the_option(ranks):
    assert ranks[1]["status"] == 1, ranks
    assert "pyacl run --devices" in ranks[1]["err"]


@jobs("refused", rarely("refused_behind_the_queue"))
def test_a_refused_call_raises_with_its_reason(ranks):
    for rank in ranks:
        assert rank["out"].startswith("caught "), rank
        assert "root is 5; pass a rank of comm" in rank["out"]
        assert rank["status"] >= 0, rank


@jobs("interrupted")
def test_ctrl_c_ends_the_wait_for_a_rank(ranks):
    assert ranks[0]["status"] == -signal.SIGINT, ranks
    assert "KeyboardInterrupt" in ranks[0]["err"]


@jobs(rarely("never_comes"))
def test_the_watchdog_keeps_the_groups_time_limit(ranks):
    assert ranks[0]["status"] == -signal.SIGABRT, ranks
    assert "Watchdog caught collective operation timeout" in ranks[0]["err"]


@pytest.mark.every_job
def test_ctrl_c_ends_torchrun_while_a_rank_waits(tmp_path):
    (script := tmp_path / "waits.py").write_text("""if True:
        import signal, torch, torch.distributed as dist
        dist.init_process_group("hccl")
        torch.npu.set_device(dist.get_rank())
        dist.barrier()
        if dist.get_rank() == 1:
            signal.pause()
        dist.all_reduce(x := torch.ones(1).npu())
        print("waiting", flush=True)
        x.item()
    """)
    job = torchrun(2, script)
    assert "waiting\n" in job.stdout
    job.send_signal(signal.SIGINT)
    status, output = finish(job)
    assert status == 1, output
    assert "KeyboardInterrupt" in output
    assert "SIGKILL" not in output
