"""The command that starts the app: on loopback, or beyond it behind a token."""

import os
import re
import secrets
import socket
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

import bandwise

if TYPE_CHECKING:
    from bandwise import Access

EVERY_INTERFACE = "0.0.0.0", "::"
USUAL_PORTS = range(8501, 8601)


def app(
    port: Annotated[int | None, Option(metavar="N", help="Default: 8501, or the next that is free.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Listen beyond loopback, behind a token.")] = "127.0.0.1",
    name: Annotated[list[str] | None, Option(metavar="HOST", help="A further name of this machine.")] = None,
) -> None:
    """Open the app in a browser."""
    access = _access(host, name or [])
    port = _free_port(host, port)
    command, environment = _streamlit(host, port, access), os.environ | access.to_environment()
    print(f"Bandwise is at {_address(port, access)}")
    print("Ctrl-C stops the app. Jobs that it has started go on.", flush=True)
    if sys.platform == "win32":
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


def _access(host: str, names: Sequence[str]) -> "Access":
    """Decide who may reach the app. A token of the user's own is required on loopback too."""
    import psutil

    from bandwise import Access

    token = Access.from_environment().token
    if token and not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
        raise bandwise.InputError(
            f"{Access.TOKEN_VARIABLE} needs 16 or more letters, digits, - or _. Unset it to get a random one."
        )
    if host in Access.LOOPBACK_NAMES and not names:
        return Access(token, (host,))
    hosts = list(names)
    if host not in EVERY_INTERFACE:
        hosts.append(host)
    hosts.append(socket.gethostname())
    hosts += [each.address for interface in psutil.net_if_addrs().values() for each in interface]
    return Access(token or secrets.token_urlsafe(24), tuple(hosts))


def _streamlit(host: str, port: int, access: "Access") -> list[str]:
    """Return the command that serves the app."""
    folder = bandwise.APP_FOLDER
    # As flags, because Streamlit would let a config file in the working folder or the environment override them.
    settings = tomllib.loads((folder / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    flags = {f"{section}.{key}": value for section in ("server", "browser") for key, value in settings[section].items()}
    # Its own welcome would ask a server on the internet for this machine's address.
    flags |= {"server.address": host, "server.port": port, "logger.hideWelcomeMessage": True}
    if access.token:
        flags["server.headless"] = True
    options = [f"--{key}={value}" for key, value in flags.items()]
    # -P keeps the working folder, which may have a `pages` of its own, off the import path.
    return [sys.executable, "-P", "-m", "streamlit", "run", str(folder / "app.py"), *options]


def _address(port: int, access: "Access") -> str:
    host = access.hosts[0]
    address = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    return f"{address}?token={access.token}" if access.token else address


def _free_port(host: str, wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 65536:
        raise bandwise.InputError(f"{wanted} is not a port. Give a number from 1 to 65535.")
    for port in [wanted] if wanted else USUAL_PORTS:
        try:
            with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET):
                return port
        except OSError as error:
            reason = error.strerror
    raise bandwise.InputError(
        f"The app cannot listen on {host}, port {port}: {reason}. Choose another --port or --host."
    )
