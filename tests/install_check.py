"""Install Bandwise into a fresh environment outside the checkout, and use it there.

python -m tests.install_check        # from a wheel
python -m tests.install_check git    # from the last commit, by its git URL
"""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from bandwise.store.workspace import Workspace
from tests.browser.driving import any_map_frame, chromium, map_frame, running_app, settle
from tests.conftest import cancel_all
from tests.files import ROOT, start_bandwise

PAGES = "data", "sweeps", "errors", "results", "iso_iou", "plan", "predict"


def install(folder, from_git):
    venv.create(folder / "env", with_pip=True)
    scripts = sysconfig.get_path("scripts", "venv", {"base": folder / "env"})
    pip = [shutil.which("python", path=scripts), "-m", "pip", "--quiet"]
    if not from_git:
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    source = f"git+{ROOT.as_uri()}" if from_git else next(folder.glob("bandwise-*.whl"))
    subprocess.run([*pip, "install", "--no-compile", source], check=True, cwd=folder)
    return shutil.which("bandwise", path=scripts)


def use(program, workspace):
    with running_app(workspace, installed=program) as address, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(180_000)
        page.goto(address)
        map_frame(page)
        cancel_all(workspace)
        for name in PAGES:
            page.goto(f"{address}/{name}")
            page.get_by_role("link", name="Next: ").wait_for()
            settle(page)
            assert not page.get_by_test_id("stException").count(), name
        page.goto(f"{address}/crops")
        any_map_frame(page).wait_for_selector(".Crops .leaflet-tile-loaded")
    sweep = "sweep", "demo", "--steps=10", "--bands=red+nir,nir", "--levels=1,2"
    for command in (sweep, ("fit", "demo"), ("sql", "SELECT count(*) FROM results")):
        assert start_bandwise(workspace, *command, installed=program, cwd=workspace.root).wait() == 0, command


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        home = Workspace.at(Path(name) / "données 田")
        try:
            use(install(Path(name), from_git=sys.argv[1:] == ["git"]), home)
        finally:
            cancel_all(home)
    print("The installed Bandwise works.")
