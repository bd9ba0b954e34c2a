import os
import subprocess
import sys
from argparse import Namespace

from bandwise.cli.serving import launch


def run(options: Namespace) -> None:
    app = launch(options.host, options.port, options.name)
    print(f"Bandwise is at {app.address}\nCtrl-C stops the app. Jobs that it has started go on.", flush=True)
    if sys.platform == "win32":
        sys.exit(subprocess.call(app.command, env=app.environment))
    os.execve(sys.executable, app.command, app.environment)
