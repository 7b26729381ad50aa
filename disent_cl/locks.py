"""Locks between processes and nodes.

A lock file is never removed, since two processes could then lock two files of one name. Its
holder keeps touching a note beside it, by which those who wait tell a long job from a dead node.
"""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock

from disent_cl import console
from disent_cl.errors import UserError

HEARTBEAT_SECONDS = 10.0
STALE_SECONDS = 300.0
POLL_SECONDS = 1.0


class Busy(UserError):
    """Another process holds the lock, and we were not to wait, or it shows no sign of life."""


@contextlib.contextmanager
def held(path: Path, what: object, wait: bool = True) -> Iterator[None]:
    """Holds the lock file `path`, which guards the folder or file that messages call `what`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock, note = filelock.FileLock(path), path.with_name(f"{path.name}.holder")
    if not _acquired(lock, 0):
        if not wait:
            raise Busy(
                f"Another run is writing {what} ({_holder(note)}). Wait, or choose another "
                f"folder. If that run is gone, delete {path}."
            )
        _wait_for(lock, note, what)
    released = threading.Event()
    try:
        with contextlib.suppress(OSError):  # The work itself will tell of a full disk.
            note.write_text(f"process {os.getpid()} on {socket.gethostname()}")
        threading.Thread(target=_beat, args=(note, released), daemon=True).start()
        yield
    finally:
        released.set()
        with contextlib.suppress(OSError):
            note.unlink()
        lock.release()


def _acquired(lock: filelock.BaseFileLock, seconds: float) -> bool:
    try:
        lock.acquire(timeout=seconds)
    except filelock.Timeout:
        return False
    return True


def _wait_for(lock: filelock.BaseFileLock, note: Path, what: object) -> None:
    """Silence is counted in polls: nodes' clocks differ, and run on while a sweep is paused."""
    if _acquired(lock, POLL_SECONDS):
        return
    console.say(f"Waiting for {what}, which another run is writing ({_holder(note)}).")
    last_beat, silent = _last_beat(note), 0.0
    while not _acquired(lock, POLL_SECONDS):
        silent += POLL_SECONDS
        if (beat := _last_beat(note)) != last_beat:
            last_beat, silent = beat, 0.0
        elif silent > STALE_SECONDS:
            raise Busy(
                f"{what} is locked by {_holder(note)}, which has shown no sign of life for "
                f"{STALE_SECONDS:g} seconds. If that run is gone, delete {lock.lock_file}."
            )


def _beat(note: Path, released: threading.Event) -> None:
    while not released.wait(HEARTBEAT_SECONDS):
        with contextlib.suppress(OSError):
            os.utime(note)


def _last_beat(note: Path) -> int | None:
    try:
        return note.stat().st_mtime_ns
    except OSError:
        return None


def _holder(note: Path) -> str:
    try:
        return note.read_text()
    except OSError:
        return "an unknown process"
