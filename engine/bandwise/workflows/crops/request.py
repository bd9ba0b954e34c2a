"""What is asked of the crop classifier."""

from pathlib import Path
from typing import Literal

from bandwise.core.readings import CLOUD_LIMIT, SampleReading, SeriesReading
from bandwise.core.record import Record
from bandwise.crops.settings import XU_CLOUD_LIMIT, CropSettings
from bandwise.errors import InputError

Task = Literal["assess", "map", "methods", "tuning", "drop", "dates"]
# The cropland class of each product's legend.
KNOWN_PRODUCTS = {"worldcover": "40", "esri": "5"}


class Inputs(Record):
    """Without a `series`, the samples are a table that holds its own observations."""

    samples: Path
    series: str | None = None
    sample_reading: SampleReading = SampleReading()
    series_reading: SeriesReading = SeriesReading()
    synthetic: bool = False

    @property
    def name(self) -> str:
        return self.samples.name.removesuffix(".gz").rpartition(".")[0] or self.samples.name


class Study(Record):
    inputs: Inputs
    settings: CropSettings


class Product(Record):
    """A map of classes, and those of its values that are cropland."""

    path: Path
    cropland: str = ""

    @classmethod
    def parse(cls, text: str, needs_values: bool = True) -> "Product":
        """From FILE=VALUES, in which VALUES are codes or the name of a known product."""
        name, _, values = (text, "", "") if "=" not in text or Path(text).exists() else text.rpartition("=")
        path = Path(name.strip().strip('"')).expanduser().absolute()
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        values = values.strip() or next((known for known in KNOWN_PRODUCTS if known in path.name.lower()), "")
        if needs_values and not values:
            raise InputError(f"Say which values of {path.name} are cropland: {path.name}=1,2, or =worldcover or =esri.")
        return cls(path=path, cropland=KNOWN_PRODUCTS.get(values.lower(), values))


class CropRequest(Record):
    """`features` are those to drop, one at a time. The rest is for a map."""

    task: Task
    study: Study
    features: tuple[str, ...] = ()
    reference: Product | None = None
    products: tuple[Product, ...] = ()
    reference_ha: float | None = None

    def __str__(self) -> str:
        return f"{self.study.inputs.name} · {self.task}"


def usual_cloud_limit(preset: str) -> float:
    return XU_CLOUD_LIMIT if preset == "xu" else CLOUD_LIMIT
