"""A worker's main loop: answer the host's requests until it hangs up."""

from __future__ import annotations

import gc
import importlib
import os
import pickle
import signal
import socket
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NoReturn

from labgrade.sandbox import wire
from labgrade.sandbox.guest.effects import Rules
from labgrade.sandbox.guest.workspace import Workspace
from labgrade.sandbox.protocol import (
    Call,
    CannotContinue,
    ChangedArguments,
    Hello,
    Load,
    Message,
    Reply,
    encode_reply,
)


def serve(channel: socket.socket, workdir: str, readable: Iterable[Path]) -> NoReturn:
    """Code may write only under `workdir`, and otherwise read only under `readable`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the host
    sys.breakpointhook, sys.dont_write_bytecode, sys.argv = _no_debugger, True, [""]
    gc.set_threshold(700)  # the usual, so that garbage does not count towards the memory limit
    tempfile.tempdir = workdir
    os.environ.update(dict.fromkeys(["TMPDIR", "HOME", "MPLCONFIGDIR"], workdir))
    stream = channel.makefile("rb")
    try:
        # Before the rules, or they would hide a gap in the confinement.
        _send(channel, encode_reply(_greet(pickle.load(stream))))
        with Rules([workdir], map(str, readable)).enforced():
            _answer_requests(channel, stream, workdir)
    except (OSError, ImportError) as error:  # as when the helper files do not fit on the disk
        report_failure(channel, error)
    finally:
        os._exit(1)


def report_failure(channel: socket.socket, error: Exception) -> None:
    """Tell the host why this worker cannot go on."""
    _send(channel, encode_reply(CannotContinue(str(error) or repr(error))))


def _greet(hello: Hello) -> Reply:
    for module in hello.imports:
        importlib.import_module(module)
    opened = []
    for secret in hello.secrets:
        with suppress(OSError):
            os.close(os.open(secret, os.O_RDONLY))
            opened.append(secret)
    return Reply(opened)


def _answer_requests(channel: socket.socket, stream: BinaryIO, workdir: str) -> None:
    def send(reply: Message) -> None:
        _send(channel, encode_reply(reply))

    workspace, last_load = None, ExitStack()
    while True:
        request = pickle.load(stream)
        if isinstance(request, Load):
            last_load.close()
            workspace = last_load.enter_context(Workspace(request, workdir).opened())
            send(workspace.define(announce=send))
        elif workspace and isinstance(request, Call):
            _send(channel, workspace.call(request))
        elif workspace and isinstance(request, ChangedArguments):
            _send(channel, workspace.caller.changed_arguments())


def _send(channel: socket.socket, message: bytes) -> None:
    channel.sendall(wire.LENGTH.pack(len(message)) + message)


def _no_debugger(*arguments: object, **keywords: object) -> NoReturn:
    raise RuntimeError("nobody is there to use breakpoint() while grading. Remove it.")
