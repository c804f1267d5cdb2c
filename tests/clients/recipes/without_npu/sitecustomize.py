"""Hides torch_npu, which these clients would use for some layers even on the CPU."""

import sys

sys.modules["torch_npu"] = None  # type: ignore[assignment]
