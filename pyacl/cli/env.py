"""Print the environment of `pyacl run` as exports for a POSIX shell.

Search paths keep their present entries, after the toolkit's.

example:
  eval "$(pyacl env)"
"""

import argparse
import os
import shlex
import sys

from pyacl._toolkit import TOOLS, environment


def main(_: argparse.Namespace) -> int:
    words = {name: shlex.quote(value) for name, value in environment(os.environ).items()}
    # The shell's own PATH is kept. A launcher, such as pyenv's, may have put its python on ours.
    first = shlex.quote(f"{TOOLS}{os.pathsep}")
    words["PATH"] = f'{first}"${{PATH#{first}}}"'
    for name, word in words.items():
        # As bytes, because a path need not be valid in the terminal's encoding.
        sys.stdout.buffer.write(os.fsencode(f"export {name}={word}\n"))
    return 0
