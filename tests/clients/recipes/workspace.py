"""Runs a client's commands in a folder, on npu under pyacl or on the CPU without it."""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
SAMPLES = HERE.parents[2] / "samples/recipes"
LOOPBACK_ONLY = HERE.parents[1] / "support/loopback_only"

OFFLINE = {
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "MASTER_ADDR": "127.0.0.1",
    "WANDB_MODE": "disabled",
}
WITHOUT_NPU = {"PYTHONPATH": str(HERE / "without_npu"), "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}


@dataclass
class Run:
    output: str
    log: str
    operators: Counter = field(default_factory=Counter)  # and collectives: how often each ran

    @property
    def cpu_fallbacks(self):
        return set(re.findall(r"CAUTION: The operator '(.+?)'", self.log))


class Workspace:
    def __init__(self, folder, environment):
        """`environment` is the variable that names the client's virtual environment."""
        self.folder = folder
        self.variables = os.environ | OFFLINE
        self.variables |= {
            "PATH": f"{Path(os.environ[environment]).absolute()}/bin:{os.environ['PATH']}",
            "HF_DATASETS_CACHE": str(folder / "cache"),
            "MODELSCOPE_CACHE": str(folder / "cache"),
        }
        # Compiling the clients' sources anew would double the time of each command.
        for name in ("PYTHONDONTWRITEBYTECODE", "TORCH_NPU_DISABLED_WARNING"):
            self.variables.pop(name, None)

    def download(self, model):
        """Gives its folder in Hugging Face's cache. Nothing else here can reach the network."""
        command = [
            "hf",
            "download",
            "--quiet",
            model,
            "--include=*.json",
            "--include=*.safetensors",
        ]
        online = self.variables | {"HF_HUB_OFFLINE": os.environ.get("HF_HUB_OFFLINE", "0")}
        return subprocess.check_output(command, env=online, text=True).strip()

    def on_cpu(self, *command, typed=""):
        return self._run(command, WITHOUT_NPU, typed)

    def on_npu(self, *command, devices=1, variables=None, typed=""):
        """Fails if the checker finds anything."""
        pyacl = [os.environ["INSTALLED_PYACL"], "run", "--check", "--trace=trace.json"]
        run = self._run([*pyacl, f"--devices={devices}", *command], variables or {}, typed)
        assert re.search(r"pyacl: no findings; checked [\d,]+ operators", run.log), run.log[-9000:]
        events = json.loads((self.folder / "trace.json").read_text())
        run.operators.update(
            e["name"] for e in events if e.get("cat") in ("operator", "collective")
        )
        return run

    def _run(self, command, variables, typed):
        done = subprocess.run(
            [LOOPBACK_ONLY, *map(str, command)],
            cwd=self.folder,
            env=self.variables | variables,
            input=typed,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=1800,
            check=False,
        )
        with (self.folder / "commands.log").open("a", encoding="utf-8") as log:
            print("$", *command, f"\n{done.stdout}\n{done.stderr}", file=log)
        if done.returncode:
            raise AssertionError(f"status {done.returncode}: see {log.name}\n{done.stderr[-9000:]}")
        return Run(done.stdout, done.stderr)
