"""Under `pyacl run --check`: correct programs, which must give no finding, and then mistakes.

Each must give one finding, on the line whose comment is its kind.
"""

import ordinary
import torch

side = torch.npu.Stream()


def side_stream_does_not_wait(mended):
    x = torch.ones(1000, device="npu") * 2
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        x + 1  # stream-race
    torch.npu.synchronize()


def block_from_the_pool_is_never_written(mended):
    torch.ones(1000, device="npu")
    x = torch.empty(1000, device="npu")
    if mended:
        x.zero_()
    x + 1  # uninitialized-read
    torch.npu.synchronize()


ordinary.training()
ordinary.graph()
for mended in (True, False):
    side_stream_does_not_wait(mended)
    block_from_the_pool_is_never_written(mended)
