"""Puts the ranks of `run_ranks` on hosts of their own: network namespaces, joined by a bridge.

All lie in a user namespace of the test's, so they need no privilege, reach no real network, and go
with their processes. Host N has eth0, with 10.0.0.N+1 and fd00::N+1.
"""

import ctypes
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from support.toolkit import SANITIZER

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
LIBC = ctypes.CDLL(None, use_errno=True)
IP = shutil.which("ip", path=os.environ["PATH"] + ":/usr/sbin:/sbin")


def engine_path():
    """Found in another process, so that this one does not load it."""
    script = "import ctypes; ctypes.CDLL('libzmq.so.5'); print(open('/proc/self/maps').read())"
    maps = subprocess.run(
        [sys.executable, "-S", "-c", script], capture_output=True, text=True, check=False
    )
    return next((word for word in maps.stdout.split() if "/libzmq.so" in word), None)


def _has_threads_after_fork():
    """Such a process cannot change its user namespace."""
    return SANITIZER == "thread"


def why_there_are_no_hosts():
    if engine_path() is None:
        return "needs libzmq5"
    if IP is None:
        return "needs iproute2"
    if _has_threads_after_fork() and os.getuid() != 0:
        return "needs root, since the thread sanitizer has a thread of its own"
    commands = "link add name switch type bridge\nlink add name one type veth peer name other\n"
    tried = subprocess.run(
        ["unshare", "--map-root-user", "--net", IP, "-batch", "-"],
        input=commands, capture_output=True, text=True, check=False,
    )  # fmt: skip
    return f"needs user and network namespaces: {tried.stderr}" if tried.returncode else None


def _call(function, *arguments):
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), function.__name__)


def _enter(process, kind):
    with Path(f"/proc/{process}/ns/{kind}").open("rb") as namespace:
        _call(LIBC.setns, namespace.fileno(), 0)


def _enter_new_namespaces():
    if not _has_threads_after_fork():
        user, group = os.getuid(), os.getgid()
        _call(LIBC.unshare, CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny", "ascii")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1", "ascii")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1", "ascii")
    _call(LIBC.unshare, CLONE_NEWNET)


def ip(*commands, prefix=(), files=()):
    text = "\n".join(commands) + "\n"
    subprocess.run([*prefix, IP, "-batch", "-"], input=text, text=True, check=True, pass_fds=files)


class Host:
    """Moves this rank to host `layout[rank.number]`. Every rank must, before it has threads."""

    def __init__(self, rank, layout, **variables):
        self.number = layout[rank.number]
        self.ip = f"10.0.0.{self.number + 1}"
        if rank.number == 0:
            _enter_new_namespaces()
            ip("link add name switch up type bridge mcast_snooping 0")
        processes = [rank.share(os.getpid(), teller) for teller in range(rank.size)]
        if rank.number != 0 and not _has_threads_after_fork():
            _enter(processes[0], "user")
        self._switch = os.open(f"/proc/{processes[0]}/ns/net", os.O_RDONLY)
        rank.meet()
        first = layout.index(self.number)
        if rank.number == first:
            self._plug_in()
        rank.meet()
        _enter(processes[first], "net")
        rank.meet()
        os.environ.pop("HCCL_IF_IP", None)
        os.environ.update({"HCCL_SOCKET_IFNAME": "eth0", "HCCL_CONNECT_TIMEOUT": "60"} | variables)

    def _plug_in(self):
        _call(LIBC.unshare, CLONE_NEWNET)
        port, switch = f"port{self.number}", f"/proc/self/fd/{self._switch}"
        ip(
            "link set lo up",
            f"link add name eth0 type veth peer name {port} netns {switch}",
            f"address add {self.ip}/24 dev eth0",
            f"address add fd00::{self.number + 1}/64 dev eth0 nodad",
            "link set eth0 up",
            files=[self._switch],
        )
        self._set_port("master switch up")

    def _set_port(self, words):
        prefix = ["nsenter", f"--net=/proc/self/fd/{self._switch}"]
        ip(f"link set port{self.number} {words}", prefix=prefix, files=[self._switch])

    def cut(self):
        """Packets are then lost, and nobody is told."""
        self._set_port("nomaster")

    def hide_the_engine(self):
        """From this rank, which must not have threads yet."""
        _call(LIBC.unshare, CLONE_NEWNS)
        _call(LIBC.mount, None, b"/", None, MS_REC | MS_PRIVATE, None)
        _call(LIBC.mount, b"/dev/null", engine_path().encode(), None, MS_BIND, None)


def bytes_sent():
    lines = Path("/proc/self/net/dev").read_text("ascii").splitlines()
    return next(int(line.split()[9]) for line in lines if line.split()[0] == "eth0:")


def listeners():
    """The address and port of each TCP socket that listens on this host."""
    found = []
    for family, table in (socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6"):
        for line in Path("/proc/self/net", table).read_text("ascii").splitlines()[1:]:
            _, local, _, state, *_ = line.split()
            words, port = local.split(":")
            packed = b"".join(
                bytes.fromhex(words[i : i + 8])[::-1] for i in range(0, len(words), 8)
            )
            if state == "0A":
                found.append((socket.inet_ntop(family, packed), int(port, 16)))
    return found
