"""An installation in a process of its own, which is started again if a call ends or stalls it."""

import json
import os
import select
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CHILD = Path(__file__).with_name("child.py")
START_SECONDS = 600


@dataclass(frozen=True)
class Outcome:
    ending: str  # accepted, refused, absent or crashed
    status: int = 0
    message: str = ""

    @property
    def is_accepted(self):
        return self.ending == "accepted"


class Library:
    def __init__(self, root, variables, seconds, log):
        self.root, self.seconds, self.log = root, seconds, log
        folders = filter(None, [f"{root}/lib64", os.environ.get("LD_LIBRARY_PATH")])
        self.variables = os.environ | {"LD_LIBRARY_PATH": ":".join(folders)} | variables
        self._start()

    def _start(self):
        self.process = subprocess.Popen(
            [sys.executable, "-I", CHILD, self.root],
            env=self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
        )
        self.profile = self._answer(START_SECONDS) or {"error": f"see {self.log.name}"}
        if "error" in self.profile:
            self.close()
            raise SystemExit(f"{self.root} did not start: {self.profile['error']}")

    def _answer(self, seconds):
        line = b""
        while not line.endswith(b"\n"):
            is_ready = select.select([self.process.stdout], [], [], seconds)[0]
            if not (part := is_ready and self.process.stdout.read(1 << 16)):
                return None
            line += part
        return json.loads(line)

    def plan(self, operator, values):
        arguments = [(a.type, values[a.name]) for a in operator.arguments]
        self.process.stdin.write(json.dumps([f"aclnn{operator.name}", arguments]).encode() + b"\n")
        if answer := self._answer(self.seconds):
            return Outcome(**answer)
        self.close()
        ending = f"it ended with {self.process.returncode}, or took over {self.seconds:g} s"
        self._start()
        return Outcome("crashed", message=ending)

    def close(self):
        self.process.kill()
        self.process.communicate()
