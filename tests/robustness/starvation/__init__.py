"""Every request for memory, a mapping or a thread is refused in turn: see famine.h."""

import os

from support.toolkit import BUILD, LIB

BUILT = BUILD / "tests/robustness/starvation"
FAMINE = BUILT / "libfamine.so"

ENVIRONMENT = {
    "LD_PRELOAD": f"{FAMINE} {os.environ.get('LD_PRELOAD', '')}",
    "LD_LIBRARY_PATH": f"{BUILT}:{LIB}",
    "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
    "PYACL_NUM_THREADS": 3,
}
