"""An environment for each release, of which only one is on the disk at a time."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]


@dataclass(frozen=True)
class Release:
    """Named as "2.9.0.post9", or with another Python than this one as "2.7.1-py3.9"."""

    name: str

    @property
    def wheel(self):
        return self.name.partition("-py")[0]

    @property
    def torch(self):
        return self.wheel.partition(".post")[0]

    @property
    def other_python(self):
        return self.name.partition("-py")[2]


class Environments:
    """Releases that come in turn and need the same PyTorch share theirs."""

    def __init__(self, folder):
        self.folder, self.holds = folder, None

    def python_for(self, release):
        """None if this machine lacks the release's Python."""
        ready = os.environ.get("WHEEL_VENVS", "").replace("{}", release.name)
        if ready and Path(ready).exists():
            return Path(ready, "bin/python")
        if self.holds != (wanted := (release.torch, release.other_python)):
            base = f"python{release.other_python}" if release.other_python else sys.executable
            self.holds = None
            shutil.rmtree(self.folder, ignore_errors=True)
            if not shutil.which(base) or subprocess.call([base, "-m", "venv", self.folder]):
                return None
            torch = f"torch=={release.torch}"
            self.install(torch, torch, "--requirement", ROOT / "requirements/wheels.txt")
            self.holds = wanted
        self.install(f"torch-npu=={release.wheel}", "--no-deps", f"torch-npu=={release.wheel}")
        return self.folder / "bin/python"

    def install(self, title, *arguments):
        progress = [sys.executable, "-I", "-S", ROOT / "pyacl/_progress.py", f"Installing {title}"]
        pip = [self.folder / "bin/pip", "install", "--no-cache-dir", "--disable-pip-version-check"]
        subprocess.run([*progress, *pip, *arguments], check=True)
