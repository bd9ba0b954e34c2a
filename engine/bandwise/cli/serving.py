"""How the app is started: on loopback, or beyond it behind a token."""

import os
import re
import secrets
import socket
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import psutil
from typer import Option

from bandwise import APP_FOLDER, InputError

TOKEN_VARIABLE, HOSTS_VARIABLE = "BANDWISE_TOKEN", "BANDWISE_HOSTS"
LOOPBACK_NAMES = "127.0.0.1", "localhost", "::1"
EVERY_INTERFACE = "0.0.0.0", "::"
USUAL_PORTS = range(8501, 8601)


def app(
    port: Annotated[int | None, Option(metavar="N", help="Default: 8501, or the next that is free.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Listen beyond loopback, behind a token.")] = "127.0.0.1",
    name: Annotated[list[str] | None, Option(metavar="HOST", help="A further name of this machine.")] = None,
) -> None:
    """Open the app in a browser."""
    started = launch(host, port, name or [])
    print(f"Bandwise is at {started.address}\nCtrl-C stops the app. Jobs that it has started go on.", flush=True)
    if sys.platform == "win32":
        sys.exit(subprocess.call(started.command, env=started.environment))
    os.execve(sys.executable, started.command, started.environment)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    address: str


def launch(host: str, port: int | None, names: Sequence[str]) -> Launch:
    """`names` are further names by which browsers know this machine. A token of the user's own is always required."""
    is_local, token = host in LOOPBACK_NAMES and not names, os.environ.get(TOKEN_VARIABLE, "")
    if token and not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
        raise InputError(f"{TOKEN_VARIABLE} needs 16 or more letters, digits, - or _. Unset it to get a random one.")
    token, port = token or ("" if is_local else secrets.token_urlsafe(24)), _free_port(host, port)
    own = [each.address for interface in psutil.net_if_addrs().values() for each in interface]
    known = [*names, *([] if host in EVERY_INTERFACE else [host]), *([] if is_local else [socket.gethostname(), *own])]
    # As flags, because Streamlit would let a config file in the working folder or the environment override them.
    settings = tomllib.loads((APP_FOLDER / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    flags = {f"{section}.{key}": value for section in ("server", "browser") for key, value in settings[section].items()}
    # Its own welcome would ask a server on the internet for this machine's address.
    flags |= {"server.address": host, "server.port": port, "logger.hideWelcomeMessage": True}
    flags |= {"server.headless": True} if token else {}
    options = [f"--{key}={value}" for key, value in flags.items()]
    shown = f"[{known[0]}]" if ":" in known[0] else known[0]
    return Launch(
        [sys.executable, "-P", "-m", "streamlit", "run", str(APP_FOLDER / "app.py"), *options],
        {**os.environ, TOKEN_VARIABLE: token, HOSTS_VARIABLE: " ".join(known)},
        f"http://{shown}:{port}/" + f"?token={token}" * bool(token),
    )


def _free_port(host: str, wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 65536:
        raise InputError(f"{wanted} is not a port. Give a number from 1 to 65535.")
    for port in [wanted] if wanted else USUAL_PORTS:
        try:
            with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET):
                return port
        except OSError as error:
            reason = error.strerror
    raise InputError(f"The app cannot listen on {host}, port {port}: {reason}. Choose another --port or --host.")
