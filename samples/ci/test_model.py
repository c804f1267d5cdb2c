"""A test for the job in github.yml. Delete the line that waits, and the job fails there."""

import torch


def test_a_prefetched_batch_gives_the_result_of_the_cpu() -> None:
    torch.manual_seed(0)
    model, batch = torch.nn.Linear(64, 8), torch.randn(32, 64).pin_memory()
    expected = model(batch)

    model, side = model.npu(), torch.npu.Stream()
    with torch.npu.stream(side):
        on_device = batch.to("npu", non_blocking=True)
    torch.npu.current_stream().wait_stream(side)
    torch.testing.assert_close(model(on_device).cpu(), expected)
