"""The one way in which objects learn of a fork."""

import ctypes
import gc
import os
import weakref
from contextlib import contextmanager

import pytest

from jevgc_core.forks import after_fork, around_fork, notice_fork

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Witness:
    def __init__(self):
        self.seen = []
        after_fork(self.in_child)
        around_fork(self.paused)

    def in_child(self):
        self.seen.append("child")

    @contextmanager
    def paused(self):
        self.seen.append("pause")
        yield
        self.seen.append("resume")


def seen_in_child(fork, witness):
    reader, writer = os.pipe()
    if (child := fork()) == 0:
        try:
            notice_fork()
            notice_fork()
            os.write(writer, " ".join(witness.seen).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as pipe:
        return pipe.read().split()


def test_each_method_runs_once_in_the_right_process():
    witness = Witness()
    assert seen_in_child(os.fork, witness) == ["pause", "resume", "child"]
    assert witness.seen == ["pause", "resume"]


def test_a_fork_that_python_is_not_told_of_is_noticed_later():
    assert seen_in_child(ctypes.PyDLL(None).fork, Witness()) == ["child"]


def test_an_object_is_not_kept_alive():
    witness = weakref.ref(Witness())
    gc.collect()
    assert witness() is None
