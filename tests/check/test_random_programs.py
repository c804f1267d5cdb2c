"""The checker agrees with the model in random_programs.py."""

import json
import sys
from pathlib import Path

from support import toolkit


def test_random_programs_agree_with_the_model(tmp_path):
    script = Path(__file__).with_name("random_programs.py")
    result = toolkit.run([sys.executable, script, 0, 30], {"PYACL_CHECK_DIR": tmp_path})
    agreed = json.loads(result.stdout)
    for kind in ("nothing", "stream-race", "missing-sync", "use-after-free", "uninitialized-read"):
        assert agreed[kind] >= 20, agreed
