"""Print the root of the toolkit, which holds include/ and lib64/.

example:
  P=$(pyacl prefix)
  cc -I"$P/include" app.c -L"$P/lib64" -lascendcl -lnnopbase -lopapi
"""

import argparse

from pyacl._toolkit import PREFIX


def main(_: argparse.Namespace) -> int:
    print(PREFIX)
    return 0
