"""What objects do when the process forks. A child has copies of its parent's locks and sockets, but not its threads."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from types import MethodType
from typing import Any, cast
from weakref import WeakKeyDictionary

# Each object's function is kept unbound, so that the object can still be collected.
_Methods = WeakKeyDictionary[Any, Callable[[Any], Any]]
_after: _Methods = WeakKeyDictionary()
_around: _Methods = WeakKeyDictionary()
_lock = threading.RLock()
_entered = ExitStack()
_pid = os.getpid()


def after_fork(method: Callable[[], None]) -> None:
    """Call a bound method in each forked child, for as long as its object lives. An object can have one."""
    _remember(_after, method)


def around_fork(method: Callable[[], AbstractContextManager[None]]) -> None:
    """Enter a bound method's context before each fork, and leave it afterwards in both processes."""
    _remember(_around, method)


def notice_fork() -> None:
    """Call the `after_fork` methods now if a server forked without telling Python, as uWSGI does by default."""
    if _pid != os.getpid():
        _start_child()


def _remember(methods: _Methods, method: Callable[[], Any]) -> None:
    notice_fork()
    bound = cast(MethodType, method)
    with _lock:
        methods[bound.__self__] = bound.__func__


def _enter() -> None:
    _lock.acquire()
    _entered.callback(_lock.release)
    for owner, function in list(_around.items()):
        _entered.enter_context(function(owner))


def _leave() -> None:
    _entered.pop_all().close()


def _start_child() -> None:
    global _lock, _pid
    _leave()
    _lock, _pid = threading.RLock(), os.getpid()
    for owner, function in list(_after.items()):
        function(owner)


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_enter, after_in_parent=_leave, after_in_child=_start_child)
