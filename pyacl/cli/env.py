"""Print the environment of `pyacl run` as exports for a POSIX shell.

Search paths keep their present entries, after the toolkit's.

example:
  eval "$(pyacl env)"
"""

import argparse
import os
import shlex
import sys

from pyacl._toolkit import environment


def main(_: argparse.Namespace) -> int:
    for name, value in environment(os.environ).items():
        # As bytes, because a path need not be valid in the terminal's encoding.
        sys.stdout.buffer.write(os.fsencode(f"export {name}={shlex.quote(value)}\n"))
    return 0
