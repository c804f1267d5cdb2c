"""./dev chips: puts the table that `pyacl chips` prints into docs/chips.md."""

import re
import subprocess
import sys
from pathlib import Path

page = Path(__file__).resolve().parents[2] / "docs" / "chips.md"
table = subprocess.check_output([sys.executable, "-P", "-m", "pyacl", "chips"], text=True)
text = re.sub(r"(?m)^\| Chip +\| Rules .*\n(\|.*\n)*", table, page.read_text(encoding="utf-8"))
page.write_text(text, encoding="utf-8")
