"""Errors as fences catch them, and as they are reported."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_MESSAGE = 16 * 1024


class MoonfenceError(Exception):
    """A failure with a kind, which it keeps on its way up. It prints as its message."""

    def __init__(
        self,
        kind: str,
        message: str,
        slug: str | None = None,
        line: int | None = None,
        hint: str | None = None,
        callers: list[dict[str, Any]] | None = None,
        missing: str | None = None,
    ) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message
        self.slug = slug
        self.line = line
        self.hint = hint
        self.callers = callers
        self.missing = missing

    def __str__(self) -> str:
        return self.message


def report(error: BaseException, filename: str | None) -> dict[str, Any]:
    """The fields of an error, placed at the innermost line of the fence that it passed."""
    if isinstance(error, MoonfenceError):
        fields = dict(vars(error))
    elif isinstance(error, MemoryError):
        fields = {"kind": "limit", "message": "out of memory", "exhausted": True}
    elif isinstance(error, RecursionError):
        fields = {"kind": "limit", "message": _describe(error)}
    else:
        fields = {"kind": "fence_error", "message": _describe(error), **_misspelling(error)}
        if type(error).__module__ == "urllib.error":
            fields["http_status"] = getattr(error, "code", None)
    if fields.get("slug") is None and fields.get("line") is None:
        frames = error.__traceback__
        while frames is not None:
            if frames.tb_frame.f_code.co_filename == filename:
                fields["line"] = frames.tb_lineno
            frames = frames.tb_next
    return fields


def _describe(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, SystemExit):
        return f"the fence called exit({error.code!r})"
    try:
        text = str(error)
    except Exception:
        return name
    if len(text) > LONGEST_MESSAGE:
        # Whole words only: half of a secret would escape its mask.
        text = text[:LONGEST_MESSAGE].rpartition(" ")[0] + " [cut]"
    return f"{name}: {text}" if text else name


def _misspelling(error: BaseException) -> dict[str, Any]:
    """The name that wasn't found, for a hint."""
    if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str):
        return {"missing_key": error.args[0]}
    if isinstance(error, ModuleNotFoundError):
        return {"hint": "install the package, or name a virtualenv's interpreter with --python"}
    return {}
