"""Sensors: their bands and costs, and the shipped catalogue overlaid with the user's own entries."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from bandwise.core.configuration import Bands
from bandwise.core.files import write_whole
from bandwise.core.optics import USUAL_GAIN, USUAL_SNR, Optics
from bandwise.core.record import Record, checked
from bandwise.core.text import as_html, counted
from bandwise.core.wavelengths import Numbering, nanometres_in, numbering_of, same_band, wavelength_of
from bandwise.errors import InputError, require_format
from bandwise.store import copies
from bandwise.store.workspace import Store

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
SHIPPED = Path(__file__).with_suffix(".toml")
NEW_FILE = f"# The keys are explained in {SHIPPED.name} of Bandwise.\nformat = {FORMAT}\n"

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Ratio = Annotated[float, Field(ge=1, le=1e6)]


class Sensor(Record):
    """A sensor, with the user's terms for it. The shipped sensors.toml explains the fields."""

    name: str = Field(min_length=1)
    bands: tuple[Positive | str, ...] = Field(min_length=1)
    pixel_m: Positive | tuple[Positive, ...]
    pansharpened_m: Positive | None = None
    revisit_days: Positive | None = None
    free: bool = False
    gain: float = Field(default=USUAL_GAIN, ge=0.05, le=1)
    snr: Ratio | dict[str, Ratio] = USUAL_SNR
    bits: int = Field(default=12, ge=1, le=24)
    price_per_km2: Amount | None = None
    minimum_km2: Amount = 0
    acquisitions: int = Field(default=1, ge=1)
    source: str = "entered by you"

    def pixel_sizes(self, bands: Bands, pansharpened: bool) -> dict[str, float]:
        """Return the pixel size of each of `bands` that the sensor has. No band of its own stands for two."""
        sizes = self.pixel_m if isinstance(self.pixel_m, tuple) else (self.pixel_m,) * len(self.bands)
        numbering = numbering_of(bands) or {}
        pairs = sorted(
            (miss, band, place)
            for band in bands
            for place, own in enumerate(self.bands)
            if (miss := _miss(own, band, numbering)) is not None
        )
        matched: dict[str, int] = {}
        for _, band, place in pairs:
            if band not in matched and place not in matched.values():
                matched[band] = place
        sharpened = self.pansharpened_m if pansharpened else None
        return {band: sharpened or sizes[matched[band]] for band in bands if band in matched}

    def optics(self, sizes: dict[str, float]) -> Optics:
        """Return its optics, for a grid at the finest of these bands' pixel sizes."""
        finest, by_band = min(sizes.values()), self.snr if isinstance(self.snr, dict) else {}
        return Optics(
            gain=self.gain,
            snr=USUAL_SNR if isinstance(self.snr, dict) else self.snr,
            bits=self.bits,
            band_snr=tuple(sorted((band, by_band[band]) for band in sizes if band in by_band)),
            sizes=tuple(sorted((band, size / finest) for band, size in sizes.items() if size > finest)),
        )

    def cost(self, area_km2: float) -> float | None:
        """Return the cost of a season, in the currency of the user's prices, or None where there is no price."""
        if self.price_per_km2 is None:
            return 0.0 if self.free else None
        return self.price_per_km2 * max(area_km2, self.minimum_km2) * self.acquisitions

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if isinstance(self.pixel_m, tuple) and len(self.pixel_m) != len(self.bands):
            raise ValueError("give one pixel size, or one for each band")
        if small := [band for band in self.bands if not isinstance(band, str) and band < 100]:
            raise ValueError(f"the wavelength {small[0]:g} is not in nanometres")
        return self


@dataclass(frozen=True, repr=False)
class SensorCatalogue:
    """The shipped sensors, with the user's own and the user's prices from the file at `path`."""

    store: Store

    @property
    def path(self) -> Path:
        """The user's file, which can also be edited by hand."""
        return self.store.root / "sensors.toml"

    def __iter__(self) -> Iterator[Sensor]:
        with self.store.lock("sensors"):
            copies.check(self.store, self.path)
            shipped, own = _entries(_read(SHIPPED), SHIPPED), _entries(_read(self.path), self.path)
            merged = {name: shipped.get(name, {}) | own.get(name, {}) for name in shipped | own}
            sensors = [checked(Sensor, fields, f"{self.path}: {name}") for name, fields in merged.items()]
            copies.keep(self.store, self.path)
        return iter(sensors)

    def add(
        self,
        name: str,
        bands: str | Sequence[float | str],
        pixel_m: float | Sequence[float] | None,
        revisit_days: float | None = None,
        **more: object,
    ) -> Sensor:
        """Add a sensor whose `bands` are centre wavelengths in nm, or names. `more` are other fields of `Sensor`."""
        if any(sensor.name == _composed(name) for sensor in self):
            raise InputError(f"There is a sensor named '{name}' already. Choose another name, or edit {self.path}.")
        if isinstance(bands, str):
            parts = re.findall(r"[^\s,;]+", bands)
            bands = [
                float(part) if re.fullmatch(r"\d+(\.\d+)?", part) else nanometres_in(part) or part for part in parts
            ]
        return self._write(name, {"bands": bands, "pixel_m": pixel_m, "revisit_days": revisit_days, **more})

    def update(self, name: str, **changes: object) -> Sensor:
        """Change fields of a sensor, such as `price_per_km2`. None takes the user's own value away."""
        if _composed(name) not in (names := [sensor.name for sensor in self]):
            raise InputError(f"There is no sensor '{name}'. Add it, or choose from: {'; '.join(names)}.")
        return self._write(name, changes)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each sensor."""
        import pandas as pd

        return pd.DataFrame(sensor.model_dump() for sensor in self)

    def _write(self, name: str, changes: dict[str, object]) -> Sensor:
        """Edit one entry of the user's file, sparing its comments. A bad value leaves the file as it was."""
        import tomlkit  # Here, since plans only read.

        with self.store.lock("sensors"):
            text = _read(self.path) or NEW_FILE
            own, name = _entries(text, self.path), _composed(name)
            fields = own.get(name, {"name": name}) | changes
            given = {key: value for key, value in fields.items() if value is not None}
            sensor = checked(Sensor, _entries(_read(SHIPPED), SHIPPED).get(name, {}) | given, name)
            document = tomlkit.parse(text)
            entries = document.setdefault("sensor", tomlkit.aot())
            if name not in own:
                entries.append({"name": name})
            entry = next(entry for entry in entries if _composed(entry["name"]) == name)
            for key, value in changes.items():
                if value is None:
                    entry.pop(key, None)
                else:
                    entry[key] = getattr(sensor, key)
            write_whole(self.path, tomlkit.dumps(document))
            copies.keep(self.store, self.path)
        return sensor

    def __repr__(self) -> str:
        return f"<SensorCatalogue of {counted(len(list(self)), 'sensor')}>"

    def _repr_html_(self) -> str:
        table = self.to_frame()[["name", "bands", "pixel_m", "revisit_days", "free", "price_per_km2"]]
        return as_html("Sensors", table, f"Your own, and your prices, are in {self.path}")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. Save it as UTF-8.") from error


def _entries(text: str, path: Path) -> dict[str, dict[str, Any]]:
    """Parse a file's [[sensor]] tables, by name."""
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it there.") from error
    require_format(fields.pop("format", FORMAT), FORMAT, path)
    entries = fields.pop("sensor", [])
    if (
        fields
        or not isinstance(entries, list)
        or not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in entries)
    ):
        raise InputError(f"{path} must hold only [[sensor]] tables, each with a name. Correct it there.")
    for entry in entries:
        entry["name"] = _composed(entry["name"])
    if len(by_name := {entry["name"]: entry for entry in entries}) < len(entries):
        raise InputError(f"{path} names a sensor twice. Merge the two entries.")
    return by_name


def _composed(name: str) -> str:
    """Spell a name's accents and spaces in one way, since the é of Pléiades can be one character or two."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _miss(own: float | str, band: str, numbering: Numbering) -> float | None:
    """Return how far, in nm, a sensor's band is from a named one, or None if it cannot stand for it."""
    if isinstance(own, str):
        return 0 if same_band(own.lower(), [band], numbering) else None
    centre, least, greatest = wavelength_of(band, numbering) or (0, 0, 0)
    return abs(own - centre) if least <= own <= greatest else None
