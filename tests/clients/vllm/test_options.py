"""Sleep mode, a cache on the host, and batch invariance."""

from functools import partial

import pytest

from clients.vllm import engines, models, option_jobs
from clients.vllm.option_jobs import PROMPTS

pytestmark = pytest.mark.long


def test_sleep_gives_memory_back_and_graphs_still_replay(tmp_path):
    folder = models.save(tmp_path, "llama")
    before, freed, after, lost = engines.run(
        option_jobs.sleep_and_wake,
        folder,
        variables={"VLLM_ASCEND_ENABLE_NZ": "0"},
        enable_sleep_mode=True,
    )
    assert models.worst_gap(models.reference(folder), PROMPTS, before) < models.NEAR
    assert freed > engines.SMALL["kv_cache_memory_bytes"]
    assert before == after != lost


def test_pages_come_back_from_the_host(tmp_path):
    folder = models.save(tmp_path, "llama")
    transfer = {
        "kv_connector": "SimpleCPUOffloadConnector",
        "kv_role": "kv_both",
        "kv_connector_extra_config": {"cpu_bytes_to_use": 32 << 20},
    }
    cached, answer = engines.run(
        option_jobs.ask_again_from_the_host, folder, enforce_eager=True, kv_transfer_config=transfer
    )
    assert cached == 256
    assert models.worst_gap(models.reference(folder), PROMPTS[:1], [answer]) < models.NEAR


@pytest.mark.parametrize("is_invariant", [False, True])
def test_the_batch_changes_no_bit_if_so_asked(is_invariant, tmp_path):
    alone, together = engines.run(
        partial(option_jobs.alone_and_together, prompts=models.prompts(*range(3, 19))),
        models.save(tmp_path, "llama", intermediate_size=2048),
        variables={"VLLM_BATCH_INVARIANT": str(int(is_invariant))},
        enforce_eager=True,
        enable_prefix_caching=False,
        max_num_seqs=16,
    )
    assert (alone == together) is is_invariant
