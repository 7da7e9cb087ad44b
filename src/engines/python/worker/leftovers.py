"""What a call changes in its process, or leaves running there, undone before the next.

Looking at everything would take longer than a small call does. So the functions that make such
changes are watched, and a call that used none of them costs one look at the number of threads.
"""

from __future__ import annotations

import _locale
import _signal  # type: ignore[import-not-found, unused-ignore]
import gc
import os
import resource
import sys
import time
from _thread import _count as count_threads

from .watching import watch, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PR_SET_CHILD_SUBREAPER = 36
# How long to wait for threads that are already ending, such as those of a dropped pool.
THREADS_GRACE = 0.02
# Functions of `os` whose effect a process may not be allowed to undo.
LASTING = (
    "nice setpriority sched_setaffinity sched_setscheduler chroot unshare setns setsid setpgid "
    "setpgrp setuid seteuid setreuid setresuid setgid setegid setregid setresgid setgroups"
)


class Leftovers:
    def __init__(self) -> None:
        # The functions that undo the call's changes. One that can't do so returns the reason.
        self._steps: dict[tuple[Any, ...], None] = {}
        self._threads = count_threads()
        self._adopts_orphans: bool | None = None
        self._watch_settings()
        self._watch_signals()
        self._watch_children()
        when_imported("locale", self._watch_locale)
        when_imported("random", lambda it: self._undo(it, "seed setstate", it.seed))
        when_imported("socket", self._watch_sockets)
        when_imported("asyncio.base_events", self._watch_loops)
        when_imported("multiprocessing.context", self._watch_start_method)

    def clear(self) -> str | None:
        """Puts back what it can. If the worker must not serve again, says what the fence did."""
        reason = None
        if self._steps:
            for step, *arguments in list(self._steps):
                outcome = step(*arguments)
                reason = outcome if isinstance(outcome, str) else reason
            self._steps.clear()
        if count_threads() > self._threads and not self._threads_end():
            return "left a thread running"
        return reason

    def _threads_end(self) -> bool:
        deadline = time.monotonic() + THREADS_GRACE
        while count_threads() > self._threads and time.monotonic() < deadline:
            time.sleep(THREADS_GRACE / 50)
        return count_threads() <= self._threads

    def _note(self, *step: Any) -> None:
        self._steps[step] = None

    def _undo(self, module: Any, names: str, *step: Any) -> None:
        watch(module, names, lambda *_: self._note(*step))

    def _watch_settings(self) -> None:
        mask = os.umask(0o077)
        os.umask(mask)
        self._undo(os, "umask", os.umask, mask)
        self._undo(os, LASTING, lambda: "changed its process for good")
        self._undo(sys, "setrecursionlimit", sys.setrecursionlimit, sys.getrecursionlimit())
        self._undo(sys, "settrace", sys.settrace, sys.gettrace())
        self._undo(sys, "setprofile", sys.setprofile, sys.getprofile())
        self._undo(gc, "disable", gc.enable)

        streams = [os.dup(number) for number in range(3)]
        self._undo(os, "dup2", lambda: [os.dup2(copy, at) for at, copy in enumerate(streams)])

        variables = dict(os.environb)

        def reset_variable(name: bytes) -> None:
            if name in variables:
                os.putenv(name, variables[name])
            elif name and b"=" not in name and b"\0" not in name:
                os.unsetenv(name)
            if name == b"TZ":
                time.tzset()

        watch(os, "putenv unsetenv", lambda name, *_: self._note(reset_variable, os.fsencode(name)))

        kinds = [kind for name, kind in vars(resource).items() if name.startswith("RLIMIT_")]
        limits = {kind: resource.getrlimit(kind) for kind in kinds}

        def reset_limits() -> str | None:
            try:
                for kind, limit in limits.items():
                    if resource.getrlimit(kind) != limit:
                        resource.setrlimit(kind, limit)
            except (ValueError, OSError):
                return "lowered a hard limit"
            return None

        self._undo(resource, "setrlimit prlimit", reset_limits)

    def _watch_signals(self) -> None:
        handlers = {number: _signal.getsignal(number) for number in _signal.valid_signals()}
        blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, ())

        def reset() -> str | None:
            for timer in (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF):
                _signal.setitimer(timer, 0)
            if _signal.sigpending():
                return "left a signal pending"
            for number, handler in handlers.items():
                if handler is not None and _signal.getsignal(number) != handler:
                    _signal.signal(number, handler)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
            _signal.set_wakeup_fd(-1)
            return None

        self._undo(_signal, "signal pthread_sigmask", reset)
        when_imported("signal", lambda it: self._undo(it, "alarm setitimer set_wakeup_fd", reset))

    def _watch_children(self) -> None:
        def before_start(*_: Any) -> None:
            if self._adopts_orphans is None:
                self._adopts_orphans = _adopt_orphans()
            self._note(self._look_for_children)

        watch(os, "system fork forkpty posix_spawn posix_spawnp", before_start)
        when_imported("subprocess", lambda it: watch(it.Popen, "__init__", before_start))
        when_imported("multiprocessing.util", lambda it: watch(it, "spawnv_passfds", before_start))

    def _look_for_children(self) -> str | None:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return None if self._adopts_orphans else "may have left a process running"
        return "left a process running"

    def _watch_locale(self, module: Any) -> None:
        first = _locale.setlocale(_locale.LC_ALL)
        self._undo(module, "setlocale", lambda: [_locale.setlocale(_locale.LC_ALL, first)])

    def _watch_sockets(self, module: Any) -> None:
        self._undo(module, "setdefaulttimeout", module.setdefaulttimeout, None)

    def _watch_loops(self, module: Any) -> None:
        def forget_current() -> None:
            module.events._event_loop_policy = None

        def check(loop: Any) -> str | None:
            if not loop.is_closed() and (module.tasks.all_tasks(loop) or _has_callbacks(loop)):
                return "left work on an event loop"
            return None

        def before_use(loop: Any, *_: Any) -> None:
            self._note(forget_current)
            self._note(check, loop)

        watch(module.BaseEventLoop, "__init__ run_forever", before_use)

    def _watch_start_method(self, module: Any) -> None:
        """Only a fork of the worker has the fence's functions: no file holds them to import."""
        contexts, default = module._concrete_contexts, module._default_context
        default._default_context = contexts["forkserver"] = contexts["fork"]

        def reset() -> None:
            default._actual_context = None

        reset()
        self._undo(module.DefaultContext, "get_context get_start_method set_start_method", reset)


def _has_callbacks(loop: Any) -> bool:
    return any(not handle.cancelled() for handle in (*loop._ready, *loop._scheduled))


def _adopt_orphans() -> bool:
    """Makes a child's orphans children of the worker, so that one look finds them all."""
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, AttributeError, OSError):
        return False
