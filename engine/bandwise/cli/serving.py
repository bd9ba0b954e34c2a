"""The command that starts the app, on loopback or beyond it."""

import os
import socket
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from typer import Option

import bandwise

EVERY_INTERFACE = "0.0.0.0", "::"
USUAL_PORTS = range(8501, 8601)


def app(
    port: Annotated[int | None, Option(metavar="N", help="Default: 8501, or the next that is free.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Listen beyond loopback.")] = "127.0.0.1",
    name: Annotated[list[str] | None, Option(metavar="HOST", help="A further name of this machine.")] = None,
) -> None:
    """Start the app behind a token, and open it in a browser."""
    access = replace(bandwise.Access.from_environment(), hosts=_host_names(host, name or []))
    command, environment = _streamlit(host, _free_port(host, port)), os.environ | access.to_environment()
    if sys.platform == "win32":
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


def _host_names(host: str, names: Sequence[str]) -> tuple[str, ...]:
    """List the names that the app answers to, with the one to print first."""
    import psutil

    if host in bandwise.Access.LOOPBACK_NAMES and not names:
        return (host,)
    hosts = list(names)
    if host not in EVERY_INTERFACE:
        hosts.append(host)
    hosts.append(socket.gethostname())
    hosts += [each.address for interface in psutil.net_if_addrs().values() for each in interface]
    return tuple(hosts)


def _streamlit(host: str, port: int) -> list[str]:
    """Return the command that serves the app."""
    folder = bandwise.APP_FOLDER
    # As flags, because Streamlit would let a config file in the working folder or the environment override them.
    settings = tomllib.loads((folder / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    sections = "server", "browser", "logger"
    flags = {f"{section}.{key}": value for section in sections for key, value in settings[section].items()}
    flags |= {"server.address": host, "server.port": port}
    options = [f"--{key}={value}" for key, value in flags.items()]
    # -P keeps the working folder, which may have a `pages` of its own, off the import path.
    return [sys.executable, "-P", "-m", "streamlit", "run", str(folder / "app.py"), *options]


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
