"""The options of `bandwise crops`."""

from argparse import ArgumentParser
from pathlib import Path

from bandwise.cli.argument_types import names, positive

PURPOSES = {
    "assess": "judge the classifier on held-out samples",
    "map": "assess, then map cropland and crops",
    "apply": "map another series with a stored model",
    "methods": "set two stages against one, and the SVM against the forest",
    "tuning": "give accuracy over each classifier's settings",
    "drop": "give the effect of leaving a feature out",
    "dates": "give accuracy with fewer dates, and with the season cut short",
    "profiles": "give each class's course through the season",
}
SERIES = "a folder or quoted pattern of .SAFE products or dated GeoTIFFs"


def add_crops(command: ArgumentParser) -> None:
    tasks = command.add_subparsers(dest="task", required=True, metavar="TASK")
    for name, purpose in PURPOSES.items():
        task = tasks.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        option = task.add_argument
        if name == "apply":
            option("model", type=Path, metavar="MODEL", help="a .safetensors file that `crops map` wrote")
        if name in ("map", "apply"):
            option("series", metavar="SERIES", help=SERIES)
            option("out", type=Path, metavar="OUT.tif", help="the crop map; the other files go beside it")
            option("--overwrite", action="store_true", help="replace outputs that exist")
        else:
            option(
                "samples",
                type=Path,
                metavar="SAMPLES",
                help="a table; with --series, also points, polygons or a raster",
            )
            option("--series", metavar="SERIES", help=SERIES)
        if name == "map":
            _map(task)
        if name == "drop":
            option("--features", type=names, default=(), metavar="NAMES", help="each in turn; default: mndwi,nir")
        if name == "profiles":
            option("--feature", default="ndvi", metavar="NAME", help="a band or an index; default: ndvi")
            option("--between", nargs=2, metavar="LABEL", help="give the difference between two labels instead")
        if name != "apply":
            _study(task)
        _series(task)
        option("--json", action="store_true", help="print JSON")


def _map(task: ArgumentParser) -> None:
    option = task.add_argument
    option("--samples", type=Path, required=True, metavar="FILE", help="a table, points, polygons or a raster")
    option("--reference", metavar="FILE[=VALUES]", help="a true map, for false positives and negatives")
    option(
        "--product",
        action="append",
        default=[],
        metavar="FILE=VALUES",
        help="a map to compare with, and its cropland: codes, worldcover or esri",
    )
    option("--reference-ha", type=positive, metavar="HECTARES", help="the true cropland area, for area biases")
    option("--probability-sample", action="store_true", help="declare the samples one, for error-adjusted areas")
    option("--validation", type=Path, metavar="FILE", help="other points to take as that probability sample")


def _study(task: ArgumentParser) -> None:
    option = task.add_argument_group("samples").add_argument
    labels: dict = {"action": "append", "default": [], "metavar": "A,B,C"}
    option("--label-field", metavar="NAME", help="the column or field of labels")
    option("--crops", **labels, required=True, help="the labels that are crops; the rest are non-cropland")
    option("--cropland", **labels, help="labels that are cropland of no known crop")
    option("--ignore", **labels, help="labels to leave out")
    option(
        "--group-field", metavar="NAME", help="what tells the fields apart; default: a field_id column, or each polygon"
    )
    option("--outside", choices=("unlabelled", "background"), default="unlabelled", help="ground outside the polygons")
    option("--crs", metavar="CODE", help="of a table's coordinates, if they are not degrees")
    option("--encoding", metavar="NAME", help="of the samples' text, if it is not UTF-8")
    option = task.add_argument_group("classifier").add_argument
    option("--method", metavar="NAME", help="svm-forest (default), svm-svm, forest or svm")
    option("--preset", metavar="NAME", help="default, or xu for the settings of Xu et al.")
    option(
        "--season",
        dest="seasons",
        action="append",
        default=[],
        metavar="CROPS=MM-DD:MM-DD",
        help="as in wheat=03-01:07-15; an earlier one takes precedence",
    )
    option("--period", dest="period_days", type=int, metavar="DAYS", help="of each composite; default: 8")
    option("--balanced", action="store_true", help="weigh every class alike, however few its samples")
    option("--split", metavar="NAME", help="blocks (default), or random for one 7:3 split")
    option("--folds", type=int, metavar="N", help="default: 5")
    option("--block-km", type=positive, metavar="KM", help="default: from the samples' extent and semivariogram")
    option("--seed", type=int, metavar="N", help="default: 0")


def _series(task: ArgumentParser) -> None:
    option = task.add_argument_group("imagery").add_argument
    option("--bands", type=names, default=(), metavar="NAMES", help="of one date in order, if the files do not say")
    option("--dates", default="", metavar="DATES", help="if the files do not say: a list, or as in 2019-02-06+30")
    option(
        "--offset",
        type=float,
        default=0.0,
        metavar="DN",
        help="-1000 for unharmonised exports; a file's own offset wins",
    )
    option("--cloud-limit", type=float, metavar="PERCENT", help="drop cloudier images; default: 80, or 20 for xu")
