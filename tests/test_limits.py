import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import rasterio

from bandwise import InputError
from tests.files import ROOT, UTM, add_farm, north_up, start_bandwise, write_raster

SECONDS, GIGABYTES = 20, 1.5


def capped(workspace, *arguments):
    """Return a command's status and message. It is killed, and the test fails, past either cap."""
    deadline = time.monotonic() + SECONDS
    with start_bandwise(workspace, *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None:
                assert time.monotonic() < deadline and psutil.Process(process.pid).memory_info().rss < GIGABYTES * 1e9
                time.sleep(0.01)
        finally:
            process.kill()
        return process.returncode, process.stderr.read()


def hollow(path, count, side):
    """A few kilobytes that would be terabytes if read."""
    layout = {
        "tiled": True,
        "blockxsize": 4096,
        "blockysize": 4096,
        "sparse_ok": True,
        "bigtiff": "yes",
        "compress": "deflate",
    }
    rasterio.open(path, "w", "GTiff", side, side, count, UTM, north_up(), "uint16", **layout).close()
    return path


def test_past_each_limit_comes_a_quick_refusal(workspace, farm, tmp_path):
    add_farm(workspace, farm)
    image, labels = farm / "images/train.tif", farm / "labels/train.tif"
    ids = write_raster(
        tmp_path / "ids.tif", np.arange(200 * 216, dtype=np.int32).reshape(200, 216) % 65, transform=north_up(290_000)
    )
    (tmp_path / "many.csv").write_text("lon,lat,label,B04\n" + "1,2,a,3\n" * 50_001)
    for arguments, message in (
        (
            ["add", "x", "--images", hollow(tmp_path / "deep.tif", 5000, 20_000), "--labels", labels],
            "5,000 bands, and the limit is 256",
        ),
        (
            ["add", "x", "--images", hollow(tmp_path / "wide.tif", 3, 1_000_000), "--labels", labels],
            "the limit is 250,000",
        ),
        (["add", "x", "--images", image, "--labels", ids, "--bands=green,red,nir"], "65 values; the limit is 64"),
        (
            ["sweep", "farm", "--levels", ",".join(str(each / 1000) for each in range(5000)), "--seed=0,1"],
            "over 5,000 runs",
        ),
        (["sweep", "farm", "--steps", 10**12], "from 1 to 10,000,000"),
        (["sql", "SELECT repeat('x', 2000000000) FROM range(9)"], "MB"),
        (["crops", "assess", tmp_path / "many.csv", "--label-field=label", "--crops=a"], "the limit of 50,000"),
    ):
        status, said = capped(workspace, *arguments)
        assert (status, len(said.splitlines())) == (2, 1) and message in said, said


def test_too_large_an_upload_is_not_stored(workspace):
    with pytest.raises(InputError, match="the limit is 1 GB"):
        workspace.upload(dict.fromkeys(map(str, range(11)), bytes(100_000_000)))
    assert list(workspace.store.folder("uploads").iterdir()) == []


@pytest.mark.parametrize("command", ["--help", "sql", "fit", "plan"])
def test_the_quick_commands_do_not_import_the_slow_libraries(command):
    arguments = {"--help": [], "sql": ["SELECT 1"], "fit": ["s2glc"], "plan": ["s2glc", "--target=70"]}[command]
    script = "import sys; from bandwise.cli import main; status = main(sys.argv[1:]); print(status, *sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, command, *arguments], cwd=ROOT, capture_output=True, text=True)
    status, *modules = done.stdout.splitlines()[-1].split()
    assert status == "0" and not {"torch", "pandas", "rasterio", "numba", "sklearn", "streamlit"} & set(modules)
