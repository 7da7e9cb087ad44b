"""Compiles and runs the code of one fence."""

from __future__ import annotations

import sys
from types import CodeType, ModuleType

from .errors import MoonfenceError
from .host import Context, NoRequest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .host import Host

RETURN_HINT = "a fence can't `return`: assign the value to `result`"


def compile_fence(slug: str, text: str, first_line: int, *, to_run: bool) -> CodeType:
    """Code whose line numbers are those of the markdown file."""
    source = "\n" * (first_line - 1) + text
    try:
        # The brackets keep `traceback` and `warnings` from quoting some other file of that name.
        return compile(source, f"<{slug}.md>", "exec", dont_inherit=True)
    except SyntaxError as error:
        line = min(error.lineno or first_line, source.rstrip().count("\n") + 1)
        failure = MoonfenceError("bad_node", f"{type(error).__name__}: {error.msg}", line=line)
        if error.msg == "'return' outside function":
            failure.hint = RETURN_HINT
            if to_run and _returns_value(source, line):
                failure = _no_result(RETURN_HINT, line)
        raise failure from None
    except (ValueError, RecursionError) as error:
        raise MoonfenceError("bad_node", f"the code can't be compiled: {error}") from None


def fresh_globals(host: Host, slug: str, about: Any, supplied: Any, config: Any) -> dict[str, Any]:
    """Those of a new `__main__`, where `pickle` and `dataclasses` look for a fence's classes."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    names = module.__dict__
    names |= host.globals
    names["config"] = config
    graph = names["graph"] = {"config": config}
    mode, caller = about
    credentials, target, request, message = supplied or ({}, {}, {}, {})
    context = names["context"] = Context()
    context.__dict__ = {
        "slug": slug,
        "mode": mode,
        "caller": caller,
        "credentials": credentials,
        "target": target,
        "request": request or NoRequest(),
        "message": message,
        "graph": graph,
        **host.context,
    }
    return names


def lacked_request(names: dict[str, Any]) -> bool:
    """Whether the fence with these globals looked into a request that the call doesn't have."""
    request = getattr(names.get("context"), "request", None)
    return isinstance(request, NoRequest) and request.was_read


def missing_result(code: CodeType, *, printed: bool) -> MoonfenceError:
    if _has_local_result(code):
        return _no_result("`result` is local to a function: assign it at the top level")
    if printed:
        return _no_result("`print` only writes to the logs: assign the value to `result`")
    return _no_result("assign the value to `result`; `result = None` is a result too")


def _no_result(hint: str, line: int | None = None) -> MoonfenceError:
    return MoonfenceError("no_result", "the fence never assigned `result`", line=line, hint=hint)


def _has_local_result(code: CodeType) -> bool:
    return any(
        "result" in inner.co_varnames + inner.co_cellvars or _has_local_result(inner)
        for inner in code.co_consts
        if isinstance(inner, CodeType)
    )


def _returns_value(source: str, line: int) -> bool:
    import ast

    return any(
        isinstance(node, ast.Return) and node.lineno == line and node.value is not None
        for node in ast.walk(ast.parse(source))
    )
