"""The first program in the namespace. It finishes setting it up, and then becomes the user's command.

`jev-mock` runs outside the namespace, but its proxy must listen inside. That is possible because a socket
stays in the network where it was created, whichever process holds it. So this program leaves behind a small
process, the *socket maker*, which creates sockets in the namespace and passes them out to `jev-mock`.

This file runs as a script, with the standard library alone. Its arguments are three file descriptors, and
then the files to mount. `namespace.py` holds the other ends of the first two descriptors:

1. The control channel. This program sends its process id when it is ready, and then receives the command. If
   the command cannot be started, it sends the error's number.
2. The socket maker's channel. Each request is two bytes, a family and a type, and each reply is a socket.
3. The user's own stderr, for the command to have.
"""

import ctypes
import marshal
import os
import signal
import socket
import sys

_MS_BIND = 4096
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_CLEAR_ALL = 4


def _mount_over_etc(paths: list[str]) -> None:
    """Mount each file over the one of the same name in /etc. Only this namespace sees that."""
    libc = ctypes.CDLL(None, use_errno=True)
    for path in paths:
        target = f"/etc/{os.path.basename(path)}"
        if libc.mount(os.fsencode(path), os.fsencode(target), None, ctypes.c_ulong(_MS_BIND), None):
            sys.exit(f"cannot mount over {target}: {os.strerror(ctypes.get_errno())}")


def _drop_capabilities() -> None:
    """Give up the rights that `unshare --keep-caps` gave for the mounts. The command must not have them."""
    arguments = (_PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
    ctypes.CDLL(None).prctl(_PR_CAP_AMBIENT, *map(ctypes.c_ulong, arguments))


def _start_socket_maker(channel: socket.socket) -> None:
    """The socket maker is forked twice, so that the command does not find a child that it never started."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        channel.close()
        return
    try:
        if os.fork() == 0:
            # If this process kept stdout open, a reader of the command's output would wait for it to end.
            os.closerange(0, channel.fileno())
            os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            while request := channel.recv(2):
                family, kind = request
                _send_socket(channel, family, kind)
    finally:
        os._exit(0)


def _send_socket(channel: socket.socket, family: int, kind: int) -> None:
    try:
        with socket.socket(family, kind) as new_socket:
            socket.send_fds(channel, [b"."], [new_socket.fileno()])
    except OSError:  # The kernel may lack IPv6.
        channel.send(b".")


def main() -> None:
    control_descriptor, sockets_descriptor, users_stderr = map(int, sys.argv[1:4])
    control = socket.socket(fileno=control_descriptor)
    _mount_over_etc(sys.argv[4:])
    _drop_capabilities()
    _start_socket_maker(socket.socket(fileno=sockets_descriptor))
    # Until here, errors went to a pipe, to be given as the reason why no namespace could be made.
    os.dup2(users_stderr, 2)
    os.close(users_stderr)
    control.set_inheritable(False)
    control.sendall(str(os.getpid()).encode())

    with control.makefile("rb") as reader:
        message = reader.read()
    if not message:  # The run ended before it had a command to start.
        return
    command, environment, blocked_signals = marshal.loads(message)
    # Python ignores these two as it starts, and a command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked_signals)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        control.sendall(str(error.errno).encode())


if __name__ == "__main__":
    main()
