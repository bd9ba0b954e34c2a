"""Every command's options."""

from argparse import ArgumentParser
from pathlib import Path
from typing import NoReturn

from bandwise.cli.argument_types import amount, integers, names, percentage, positive
from bandwise.cli.crops_arguments import add_crops


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parser() -> ArgumentParser:
    main = Parser(prog="bandwise", description="Which bands and what resolution do you need to map your land?")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, add_options in (
        ("app", "open the app in a browser", _app),
        ("add", "make a dataset from images and labels", _add),
        ("demo", "add the synthetic demo dataset", lambda command: None),
        ("sweep", "train and score a model over band subsets and levels", _sweep),
        ("predict", "map an image with a trained run", _predict),
        ("score", "judge a prediction raster against labels", _score),
        ("compare", "say where a run is wrong, and what changed against another", _compare),
        ("sql", "query the results", _sql),
        ("fit", "fit an Iso-IoU surface to one sweep", _fit),
        ("plan", "find the bands, pixel size and sensor that reach a target", _plan),
        ("crops", "map cropland and crop types from a time series", add_crops),
        ("prune", "delete a sweep's weights and keep its scores", _prune),
    ):
        add_options(commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."))
    return main


def _app(command: ArgumentParser) -> None:
    command.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next that is free")
    option = command.add_argument
    option("--host", default="127.0.0.1", metavar="ADDRESS", help="listen beyond loopback, behind a token")
    option("--name", action="append", default=[], metavar="HOST", help="a further name of this machine to answer to")


def _add(command: ArgumentParser) -> None:
    option = command.add_argument
    option("name", metavar="NAME")
    option("--images", nargs="+", required=True, metavar="GLOB", help="image files, folders or patterns")
    option("--labels", nargs="+", required=True, metavar="GLOB", help="label files, folders or patterns")
    option("--bands", type=names, default=(), metavar="NAMES", help="in the files' order, as in blue,green,red,nir")
    _label_options(command)
    option("--gsd", type=float, metavar="METRES", help="pixel size of images that have no CRS")
    option("--test", nargs="+", default=(), metavar="GLOB", help="test images by name, in place of --split")
    option("--split", choices=("blocks", "scenes", "quadrant"), default="blocks", help="default: blocks")
    option("--pansharpened", action="store_true", help="record that the imagery is pan-sharpened")
    option("--replace", action="store_true", help="replace a dataset of this name; its old results stay")


def _label_options(command: ArgumentParser) -> None:
    option = command.add_argument
    values: dict = {"action": "append", "default": [], "metavar": "VALUES"}
    option("--positive", **values, help="label codes, names or colours to map against the rest; default: every class")
    option("--ignore", **values, help="label values that mean unlabelled")
    option("--label-field", metavar="NAME", help="the class field of vector labels; default: every polygon is 1")
    option("--outside", choices=("background", "unlabelled"), default="background", help="ground outside the polygons")
    option("--encoding", metavar="NAME", help="of a shapefile's text, such as gbk, when it has no .cpg file")
    option("--nodata-is-class", action="store_true", help="the labels' nodata value is a class, such as background")


def _predict(command: ArgumentParser) -> None:
    option = command.add_argument
    option("run_id", metavar="RUN_ID")
    option("image", metavar="IMAGE", help="a file or a Sentinel-2 product; or a folder or pattern for many")
    option("out", metavar="OUT.tif", help="for many images, a folder")
    option("--bands", type=names, default=(), metavar="NAMES", help="the image's bands in order, if it does not say")
    option("--gsd", type=float, metavar="METRES", help="pixel size of an image that has no CRS")
    option("--probabilities", metavar="OUT.tif", help="also write probabilities, in percent")
    option("--polygons", metavar="OUT.gpkg", help="also write parcels, as .gpkg or .parquet")
    option("--overwrite", action="store_true", help="replace outputs that exist")
    option("--scheduler", metavar="ADDRESS", help="spread many images over a Dask cluster")


def _score(command: ArgumentParser) -> None:
    option = command.add_argument
    option("prediction", metavar="PREDICTION.tif")
    option("labels", metavar="LABELS", help="a raster, polygons or points")
    _label_options(command)
    option("--predicted-positive", type=integers, default=(), metavar="VALUES", help="if the prediction's codes differ")
    option("--json", action="store_true", help="print JSON")


def _sweep(command: ArgumentParser) -> None:
    option = command.add_argument
    option("dataset", metavar="DATASET")
    option(
        "--model",
        metavar="NAME",
        help="lite (default), svm, forest, bsinet, reaunet, bsinet-w0.25, unet-skresnext50, ...",
    )
    option("--bands", metavar="SUBSETS", help="all (default), named, greedy, or a list such as red+nir,nir,rgb")
    option("--levels", metavar="LEVELS", help="log2 of the downsampling factors; default: 0,1,2")
    option("--protocol", metavar="NAME", help="scratch (default), or warm: one parent and a short tuning per run")
    option(
        "--degradation",
        metavar="NAME",
        help="resample (default), or optics with any settings, as in optics:gain=0.25:bits=8",
    )
    option("--preset", metavar="NAME", help="a paper's recipe: cheng2026-bsinet, cheng2026-reaunet or ramos2025")
    option(
        "--steps",
        type=int,
        metavar="N",
        help="training budget of a run; default: 1000 for lite; for svm and forest, pixels",
    )
    option("--seed", type=integers, dest="seeds", metavar="N", help="one seed, or several as in 0,1,2")
    option("--scheduler", metavar="ADDRESS", help="run on a Dask cluster that shares the workspace")
    option("--until-level", action="store_true", help="double the steps until validation gains no more")
    option("--no-audit", dest="audit", action="store_false", help="do not check a warm sweep against scratch runs")
    option("--no-weights", dest="keep_weights", action="store_false", help="keep scores and predictions only")
    option("--dry-run", action="store_true", help="give the expected time and disk use, and stop")


def _compare(command: ArgumentParser) -> None:
    option = command.add_argument
    option("run_id", metavar="RUN_ID")
    option(
        "baseline",
        nargs="?",
        metavar="BASELINE_ID",
        help="default: its sweep's run with most bands at the finest level",
    )
    option("--class", dest="class_name", metavar="NAME", help="false positives and negatives of this class")
    option("--buffer", type=float, metavar="METRES", help="how far a boundary reaches; default: two pixels")
    option("--all", action="store_true", help="also overlap rates and persistence over the baseline's whole sweep")
    option("--export", metavar="FOLDER", help="write each test scene's errors as a COG and a GeoPackage")
    option("--json", action="store_true", help="print JSON")


def _sql(command: ArgumentParser) -> None:
    command.add_argument("query", metavar="QUERY", help="one SELECT, as in 'SELECT * FROM results LIMIT 5'")
    command.add_argument("--csv", action="store_true", help="print CSV")


def _sweep_choice(command: ArgumentParser) -> None:
    command.add_argument("dataset", metavar="DATASET")
    command.add_argument("--model", metavar="NAME")
    command.add_argument("--sweep", metavar="ID", help="default: the local sweep with most runs, else the shipped one")


def _fit(command: ArgumentParser) -> None:
    _sweep_choice(command)
    option = command.add_argument
    option("--method", choices=("paper", "joint", "curved"), default="joint", help="default: joint")
    option(
        "--score",
        default="iou",
        help="iou_coarse, area_bias, boundary_f, goc, guc, gtc, small_parcel_recall, iou:CLASS",
    )
    option("--transfer", metavar="DATASET", help="carry the fit to another dataset's sweep of the same model")
    option("--target", type=percentage, metavar="IOU", help="also give the bands needed for this score at each level")
    option("--json", action="store_true", help="print JSON")


def _plan(command: ArgumentParser) -> None:
    _sweep_choice(command)
    option = command.add_argument
    option("--target", type=percentage, required=True, metavar="IOU", help="the score to reach, in percent")
    option("--score", default="iou", help="any that `fit` takes; default: iou")
    option("--area", type=positive, default=100.0, metavar="KM2", help="for data volume and cost; default: 100")
    option("--budget", type=amount, metavar="COST", help="for a season, in the currency of your prices")
    option("--revisit", type=positive, metavar="DAYS", help="the longest acceptable")
    option("--free", action="store_true", help="only free sensors")
    option("--gsd", type=positive, metavar="METRES", help="the dataset's pixel size, if the sweep has none")
    option("--check", metavar="SENSOR", help="simulate this sensor and train until validation levels off")
    option("--report", type=Path, metavar="OUT.html", help="write a report that opens offline")
    option("--overwrite", action="store_true", help="replace the report if it exists")
    option("--json", action="store_true", help="print JSON")


def _prune(command: ArgumentParser) -> None:
    _sweep_choice(command)
    command.add_argument("--keep-best", type=int, default=1, metavar="N", help="spare the N best runs; default: 1")
