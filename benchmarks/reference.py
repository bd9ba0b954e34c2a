"""Measure the reference sweeps and rebuild results.duckdb.

    python -m benchmarks.reference               # with BANDWISE_TEST_DATA: about an hour on two cores
    python -m benchmarks.reference --take HOME   # ship the sweeps of a workspace, such as a GPU host's

With neither, only the published tables are rebuilt. Reference sweeps that are not measured again stay as they are.
"""

import argparse
import os
from pathlib import Path

from bandwise import APP_FOLDER, Workspace
from bandwise.cli import main as bandwise
from bandwise.models.hardware import best_hardware
from bandwise.store import database, shipping

S2GLC = (
    "Measured with Bandwise. Imagery: Copernicus Sentinel-2, in tiles by Preligens (ENS Challenge Data 2021). Labels: "
    "the S2GLC 2017 map (CBK PAN; Malinowski et al. 2020, doi:10.3390/rs12213523), which is itself automatic and about "
    "86 % accurate, so scores are agreement with that map."
)
CREDITS = {
    "s2glc": S2GLC,
    "s2glc-6": S2GLC,
    "arkansas": "Measured with Bandwise. Imagery: Copernicus Sentinel-2. Labels: confident pixels of the USDA Cropland "
    "Data Layer, 2021, as sampled in chahinez26/Crop-Classification-Projet.",
    "chile": "Measured with Bandwise. Imagery: Copernicus Sentinel-2. Labels: INE Chile, as published in "
    "FAO-EOSTAT/UN-Handbook (CC BY-NC-SA 4.0).",
}
CROPS = {"arkansas": "maize,cotton,rice,soybean", "chile": "Winter_crops,Spring_crops,Successive_crops"}
DATASETS = {"s2glc": "--positive 3", "s2glc-6": ""}
FEW = "rgb-nir,rgb,red+nir,blue+green,green"
SWEEPS = (
    "s2glc --protocol scratch --seed 0,1",
    "s2glc --protocol warm",
    f"s2glc --protocol scratch --bands {FEW} --levels 1,2 --degradation optics",
    "s2glc --protocol scratch --bands rgb-nir --levels 0 --steps 10000",
    "s2glc --protocol scratch --bands rgb-nir --levels 0 --model bsinet-w0.25 --steps 1000",
    "s2glc --protocol scratch --bands rgb-nir --levels 0 --model reaunet-w0.125 --steps 400",
    "s2glc --protocol scratch --bands rgb-nir --levels 0 --model unet-skresnext50 --steps 100",
    "s2glc-6 --protocol scratch --bands named --levels 0",
)
GPU_SWEEPS = (
    *(f"s2glc --bands rgb-nir --levels 0 --model {model}" for model in ("bsinet", "reaunet", "unet-skresnext50")),
    *(f"s2glc-6 --bands named --levels 0 --model {model}" for model in ("bsinet", "unet-skresnext50")),
)


def measure(data: Path) -> Workspace:
    """Run the reference sweeps and crop studies that are not finished, in a workspace under build/."""
    os.environ["BANDWISE_HOME"] = str(APP_FOLDER / "build" / "reference")
    files = ["--images", str(data / "s2glc" / "images"), "--labels", str(data / "s2glc" / "labels")]
    shared = ["--bands", "blue,green,red,nir", "--gsd", "10", "--test", "test_*"]
    commands = [["add", name, *files, *shared, *options.split()] for name, options in DATASETS.items()]
    commands += [
        ["crops", "methods", str(data / "points" / f"{name}.csv.gz"), "--label-field=label", f"--crops={crops}", preset]
        for name, crops in CROPS.items()
        for preset in ("--preset=default", "--preset=xu")
    ]
    sweeps = SWEEPS + GPU_SWEEPS if best_hardware().is_gpu else SWEEPS
    commands += [["sweep", *options.split()] for options in sweeps]
    for command in commands:
        if status := bandwise(command):
            raise SystemExit(status)
    return Workspace()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--take", nargs="+", type=Path, default=[], metavar="HOME")
    workspaces = list(map(Workspace, parser.parse_args().take))
    if not workspaces and (data := os.environ.get("BANDWISE_TEST_DATA")):
        workspaces = [measure(Path(data))]
    shipping.build(database.SHIPPED, [workspace.store.database for workspace in workspaces], CREDITS)
