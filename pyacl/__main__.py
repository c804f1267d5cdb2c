"""`python -m pyacl` is the `pyacl` command."""

import sys

from pyacl.cli import main

if __name__ == "__main__":
    sys.exit(main())
