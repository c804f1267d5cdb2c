"""Where the toolkit is installed, and the environment that points other programs at it."""

import os
from collections.abc import Mapping
from pathlib import Path

PREFIX: Path = Path(__file__).resolve().parent / "toolkit"

# The folder of npu-smi, which goes first on PATH. It holds no other program.
TOOLS: Path = PREFIX / "driver" / "tools"

# toolkit/set_env.sh sets the same variables.

# Variables that name one folder, under PREFIX.
_LOCATIONS = {
    "ASCEND_HOME_PATH": ".",
    "ASCEND_TOOLKIT_HOME": ".",
    "ASCEND_INSTALL_PATH": ".",
    "ASCEND_OPP_PATH": "opp",
    "DDK_PATH": ".",
    "NPU_HOST_LIB": "lib64",
}

# Search paths, and the folder under PREFIX that goes first in each.
_SEARCH_PATHS = {
    "LD_LIBRARY_PATH": "lib64",
    "LIBRARY_PATH": "lib64",
    "CPATH": "include",
    "PKG_CONFIG_PATH": "lib64/pkgconfig",
    "CMAKE_PREFIX_PATH": ".",
    "PYTHONPATH": "python/site-packages",
}

# Variables that keep the user's value, if there is one.
_DEFAULTS = {
    # torch_npu's own queue would put a second thread before a stream's. It also reports an error
    # at a later line, and then drops all further work.
    "TASK_QUEUE_ENABLE": "0",
}


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables to set over `inherited`. Applying them a second time changes nothing."""
    variables = {name: str(PREFIX / folder) for name, folder in _LOCATIONS.items()}
    variables |= {name: inherited.get(name) or value for name, value in _DEFAULTS.items()}
    for name, folder in _SEARCH_PATHS.items():
        entries = [str(PREFIX / folder), *inherited.get(name, "").split(os.pathsep)]
        # An empty entry would put the working directory on the path.
        variables[name] = os.pathsep.join(dict.fromkeys(filter(None, entries)))
    # The rest stays as it is, so that every other command is found where it was.
    first = f"{TOOLS}{os.pathsep}"
    variables["PATH"] = first + (inherited.get("PATH") or os.defpath).removeprefix(first)
    return variables
