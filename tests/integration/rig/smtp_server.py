"""An SMTP server on loopback, which prints each message that it takes as a line of JSON.

Its argument is `starttls`, `tls` or `plain`. It wants a login, refuses mail to `nobody`, and never
answers mail to `slow`.
"""

import asyncio
import email
import email.policy
import json
import ssl
import sys
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult  # type: ignore[import-not-found, unused-ignore]

LOGIN = (b"box@example.com", b"open sesame")


def authenticate(_server: Any, _session: Any, _envelope: Any, _method: str, login: Any) -> Any:
    print("a password came", file=sys.stderr, flush=True)
    return AuthResult(success=(login.login, login.password) == LOGIN, handled=False)


def describe(part: Any) -> list[Any]:
    content = part.get_content()
    shown = content if isinstance(content, str) else list(content)
    return [part.get_content_type(), part.get_filename(), shown]


class Handler:
    async def handle_RCPT(self, _server: Any, _session: Any, envelope: Any, to: str, _: Any) -> str:
        if to.startswith("nobody@"):
            return "550 no such mailbox"
        if to.startswith("slow@"):
            await asyncio.Event().wait()
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, server: Any, _session: Any, envelope: Any) -> str:
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        taken = {
            "is_encrypted": server.transport.get_extra_info("cipher") is not None,
            "envelope": [envelope.mail_from, *envelope.rcpt_tos],
            "headers": {name: str(value) for name, value in message.items()},
            "parts": [describe(part) for part in message.walk() if not part.is_multipart()],
        }
        print(json.dumps(taken), flush=True)
        return "250 OK"


async def serve(security: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    upgrades = security == "starttls"

    def session() -> Any:
        return SMTP(
            Handler(),
            hostname="localhost",
            tls_context=tls if upgrades else None,
            authenticator=authenticate,
            auth_required=True,
            auth_require_tls=upgrades,
        )

    server = await asyncio.get_running_loop().create_server(
        session, "127.0.0.1", 0, ssl=tls if security == "tls" else None
    )
    print("listening on", server.sockets[0].getsockname()[1], file=sys.stderr, flush=True)
    await server.serve_forever()


asyncio.run(serve(sys.argv[1]))
