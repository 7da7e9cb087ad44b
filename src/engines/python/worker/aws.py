"""The boto3 call of an `aws:` fence."""

from __future__ import annotations

import sys
from binascii import b2a_base64

from .errors import MoonfenceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_CLIENTS = 32

# Clients, by service and region. Each takes tens of milliseconds to make, and keeps connections.
_clients: dict[tuple[str, Any], Any] = {}


def call(service: str, method: str, arguments: dict[str, Any], size: int) -> object:
    """The reply as data, reading little more than `size` bytes of any stream in it."""
    try:
        import boto3
        from botocore import exceptions, xform_name
    except ImportError as error:
        message = f"`aws:` fences need boto3, which {sys.executable} can't import: {error}"
        hint = "run `pip install boto3`, or name an interpreter that has it with --python"
        raise MoonfenceError("unavailable", message, hint=hint) from None

    key = (service, arguments.pop("region", None))
    try:
        # A client is cached only once it has worked: one made without credentials never gets any.
        client = _clients.pop(key, None) or boto3.Session().client(service, region_name=key[1])
        name = xform_name(method).replace("-", "_")
        operations = client.meta.method_to_api_mapping
        if name not in operations:
            raise _unknown(f"`{service}` has no method", name, list(operations))
        reply = _as_data(getattr(client, name)(**arguments), size)
    except exceptions.UnknownServiceError:
        services = boto3.Session().get_available_services()
        raise _unknown("AWS has no service", service, services) from None
    except exceptions.NoRegionError:
        hint = "add `region:` to the fence, or set AWS_DEFAULT_REGION"
        raise MoonfenceError("fence_error", "no AWS region is set", hint=hint) from None
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        raise MoonfenceError("fence_error", str(error)) from None

    _clients[key] = client
    if len(_clients) > MAX_CLIENTS:
        del _clients[next(iter(_clients))]
    return reply


def _unknown(lack: str, name: str, known: list[str]) -> MoonfenceError:
    from difflib import get_close_matches

    nearest = get_close_matches(name, known, n=1)
    hint = f"did you mean `{nearest[0]}`?" if nearest else None
    return MoonfenceError("bad_node", f"{lack} `{name}`", hint=hint)


def _as_data(value: Any, size: int) -> object:
    """Streams are read, and bytes that aren't text become base64."""
    if isinstance(value, dict):
        return {key: _as_data(item, size) for key, item in value.items()}
    if isinstance(value, (list, sys.modules["botocore.eventstream"].EventStream)):
        return [_as_data(item, size) for item in value]
    if hasattr(value, "read"):
        value = _read(value, size)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return b2a_base64(value, newline=False).decode()
    return value


def _read(stream: Any, size: int) -> bytes:
    """Reads to the end, which is where botocore checks the length and the checksum."""
    data = bytearray()
    try:
        while len(data) <= size and (chunk := stream.read(1024 * 1024)):
            data += chunk
    finally:
        stream.close()
    return bytes(data)
