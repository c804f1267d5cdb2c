"""Waits between streams."""

import torch

from mistakes import mistake


@mistake("stream-race")
def side_stream_does_not_wait(mended):
    side = torch.npu.Stream()
    x = torch.ones(1000, device="npu") * 2  # earlier
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        x + 1  # found
