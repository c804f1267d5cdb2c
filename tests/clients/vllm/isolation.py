"""What keeps vLLM on this machine."""

import socket

VARIABLES = {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
}


def is_isolated():
    return not any(name.startswith(("eth", "en", "wl")) for _, name in socket.if_nameindex())
