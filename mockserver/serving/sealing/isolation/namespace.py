"""Making a network namespace, and starting a command in it.

A *launcher*, which is `unshare` or bubblewrap, makes the namespace and runs `inside.py` in it. That script
waits while the proxy's sockets are set up, and then replaces itself with the user's command. Its docstring
describes the two channels between it and this file.
"""

import marshal
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ....errors import MockError
from ..hosts import Address

_RUN_INSIDE_SCRIPT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("inside.py"))]
# These are Linux's requests to get and to set a network interface's flags, and the flag that turns it on.
_SIOCGIFFLAGS = 0x8913
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
# A `struct ifreq`: an interface's name and its flags.
_INTERFACE = struct.Struct("16sH22x")


def _launchers(files: list[Path]) -> Iterator[tuple[list[str], list[Path]]]:
    """Each launcher's command, in the order to try them, with the files that `inside.py` must then mount."""
    # Root needs no user namespace, and in one it would lose its rights over other users' files.
    if os.geteuid() == 0:
        yield ["unshare", "--net", "--mount"], files
    yield ["unshare", "--net", "--mount", "--map-current-user", "--keep-caps"], files
    bubblewrap = ["bwrap", "--unshare-net", "--dev-bind", "/", "/"]
    for file in files:
        bubblewrap += ["--ro-bind", str(file), os.path.realpath(f"/etc/{file.name}")]
    yield bubblewrap, []


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """Block signals while a launcher is started, so that it inherits the block.

    Otherwise Ctrl-C would end bubblewrap before the command had finished. `inside.py` lifts the block again
    for the command itself.
    """
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGTSTP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


class Namespace:
    """A namespace that waits for its command. Raises MockError if the launcher cannot make one."""

    def __init__(self, launcher: list[str], files: list[Path], stack: ExitStack) -> None:
        self._lock = threading.Lock()
        self._control, their_control = socket.socketpair()
        self._sockets, their_sockets = socket.socketpair()
        # This process closes its copies of the launcher's descriptors as soon as the launcher has started.
        with ExitStack() as handed_over:
            stack.enter_context(self._sockets)
            stack.enter_context(self._control)
            users_stderr = os.dup(2)
            handed_over.callback(os.close, users_stderr)
            handed_over.enter_context(their_control)
            handed_over.enter_context(their_sockets)
            descriptors = [their_control.fileno(), their_sockets.fileno(), users_stderr]
            words = [*launcher, "--", *_RUN_INSIDE_SCRIPT, *map(str, descriptors), *map(str, files)]
            with _signals_blocked():
                self._launcher = subprocess.Popen(words, pass_fds=descriptors, stderr=subprocess.PIPE)
        stack.enter_context(self._launcher)
        # Without a command, the launcher ends only when it finds this channel closed.
        stack.callback(self._control.close)

        process_id = self._control.recv(32)
        if not process_id:  # The launcher ended early, and its stderr says why.
            _, stderr = self._launcher.communicate()
            complaint = stderr.decode(errors="replace").strip()
            raise MockError(complaint.partition("\n")[0] or f"{launcher[0]} failed")
        self._process_id = int(process_id)
        self._bring_up_loopback()

    def _bring_up_loopback(self) -> None:
        import fcntl  # Windows has no such module.

        with self.new_socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
            _, flags = _INTERFACE.unpack(fcntl.ioctl(handle, _SIOCGIFFLAGS, _INTERFACE.pack(b"lo", 0)))
            if not flags & _IFF_UP:
                fcntl.ioctl(handle, _SIOCSIFFLAGS, _INTERFACE.pack(b"lo", flags | _IFF_UP))

    def listen(self, host: str, port: int) -> socket.socket:
        """Listen inside the namespace. As its owner, this process may use a port below 1024 there."""
        listener = self.new_socket(_family_of(host), socket.SOCK_STREAM)
        with _closed_on_error(listener):
            listener.bind((host, port))
            listener.listen(socket.SOMAXCONN)
        return listener

    def connect(self, address: Address) -> socket.socket:
        host = address.own_address
        connection = self.new_socket(_family_of(host), socket.SOCK_STREAM)
        with _closed_on_error(connection):
            connection.connect((host, address.port))
        return connection

    def start(self, command: list[str], environment: Mapping[str, str]) -> "Namespace":
        """Start the command. This object then stands for it. Raises OSError if it cannot start."""
        blocked_signals = [int(number) for number in signal.pthread_sigmask(signal.SIG_BLOCK, [])]
        self._control.sendall(marshal.dumps((command, dict(environment), blocked_signals)))
        self._control.shutdown(socket.SHUT_WR)
        # The channel closes with no message once the command has started.
        if error_number := self._control.recv(32):
            raise OSError(int(error_number), os.strerror(int(error_number)))
        return self

    def send_signal(self, number: int) -> None:
        """Bubblewrap passes no signal on, so this one goes straight to the command."""
        if self._launcher.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process_id, number)

    def wait(self) -> int:
        return self._launcher.wait()

    def new_socket(self, family: int, kind: int) -> socket.socket:
        """A socket that belongs to the namespace's network, from the socket maker in `inside.py`."""
        with self._lock:
            self._sockets.sendall(bytes([family, kind]))
            _, descriptors, _, _ = socket.recv_fds(self._sockets, 1, 1)
        if not descriptors:
            raise OSError("The namespace gave no socket")
        return socket.socket(fileno=descriptors[0])


def _family_of(host: str) -> int:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


@contextmanager
def _closed_on_error(opened: socket.socket) -> Iterator[None]:
    try:
        yield
    except OSError:
        opened.close()
        raise


@contextmanager
def opened_namespace(files: list[Path]) -> Iterator[Namespace]:
    """A namespace in which each of `files` replaces the file of the same name in /etc."""
    if sys.platform != "linux":
        raise MockError("--isolate needs Linux. The command was not run.")
    reasons: dict[str, str] = {}
    for launcher, files_to_mount in _launchers(files):
        program = launcher[0]
        if not shutil.which(program):
            reasons[program] = f"{program} is not installed"
            continue
        with ExitStack() as stack:
            try:
                namespace = Namespace(launcher, files_to_mount, stack)
            except (MockError, OSError) as error:
                reason = str(error).removeprefix(f"{program}: ").rstrip(".")
                reasons[program] = f"{program}: {reason}"
                continue
            yield namespace
            return
    raise MockError(
        f"--isolate cannot make a network namespace ({'; '.join(reasons.values())}). The command was not run."
    )
