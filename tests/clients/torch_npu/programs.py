"""Runs Python in another process, with the wheel."""

import os
import subprocess
import sys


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
