"""Runs Python in another process, with the wheel."""

import os
import subprocess
import sys
from pathlib import Path

# The pyacl command: that of a long run's install, or of the build.
PYACL = [Path(__file__).parents[3] / ".venv/bin/python", "-P", "-m", "pyacl"]
if installed := os.environ.get("INSTALLED_PYACL"):
    PYACL = [installed]


def python(*arguments, **variables):
    """The finished process. Its standard error is also this test's, so that cures are heard."""
    command = [sys.executable, "-P", *map(str, arguments)]
    result = subprocess.run(
        command,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    sys.stderr.write(result.stderr)
    return result
