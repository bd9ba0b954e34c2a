import os
import subprocess
import sys
import tomllib
from argparse import Namespace

from engine.core.errors import InputError
from engine.store.workspace import PROJECT_ROOT


def run(options: Namespace) -> None:
    if options.port is not None and not 0 < options.port < 65536:
        raise InputError(f"{options.port} is not a port. Give a number from 1 to 65535.")
    # As flags, because Streamlit would let a config file in the working folder or the environment override them.
    settings = tomllib.loads((PROJECT_ROOT / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    flags = [
        f"--{section}.{key}={value}" for section in ("server", "browser") for key, value in settings[section].items()
    ]
    flags += [f"--server.port={options.port}"] if options.port else []
    command = [sys.executable, "-m", "streamlit", "run", str(PROJECT_ROOT / "app.py"), *flags]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)
