"""Who is calling, for a call that is right or wrong by what its caller does with the result."""

import sys
from collections.abc import Iterator
from types import FrameType


def callers() -> Iterator[tuple[str, str]]:
    """The module and function of each frame outside this package, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(f"{__package__}."):
            yield module, frame.f_code.co_name
        frame = frame.f_back
