import os
import socket
import threading
import time
from pathlib import Path

import filelock
import pytest

from disent_cl import locks

LOCK = Path("work.lock")


@pytest.fixture(autouse=True)
def short_times(monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.02)
    monkeypatch.setattr(locks, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(locks, "STALE_SECONDS", 0.6)


def test_a_second_holder_is_refused_by_name_and_the_file_stays():
    with locks.held(LOCK, "work"):
        inode = LOCK.stat().st_ino
        holder = f"process {os.getpid()} on {socket.gethostname()}"
        with pytest.raises(locks.Busy, match=holder), locks.held(LOCK, "work", wait=False):
            pass
    with locks.held(LOCK, "work", wait=False):
        assert LOCK.stat().st_ino == inode
    assert os.listdir() == ["work.lock"]


def test_a_living_holder_is_waited_for_however_long_it_works():
    events, taken = [], threading.Event()

    def work():
        with locks.held(LOCK, "work"):
            taken.set()
            time.sleep(2 * locks.STALE_SECONDS)
            events.append("first ends")

    threading.Thread(target=work).start()
    taken.wait()
    with locks.held(LOCK, "work"):
        events.append("second starts")
    assert events == ["first ends", "second starts"]


def test_the_lock_of_a_dead_node_is_named():
    Path("work.lock.holder").write_text("process 7 on node9")
    with (
        filelock.FileLock(LOCK),
        pytest.raises(locks.Busy, match=r"process 7 on node9.*delete .*work\.lock"),
        locks.held(LOCK, "work"),
    ):
        pass
