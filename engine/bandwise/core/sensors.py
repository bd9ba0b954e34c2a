"""A sensor, which of a dataset's bands it has, and what it costs."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from bandwise.core.configuration import WAVELENGTHS, Bands
from bandwise.core.optics import USUAL_GAIN, USUAL_SNR, Optics
from bandwise.core.record import Record

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Ratio = Annotated[float, Field(ge=1, le=1e6)]


class Sensor(Record):
    """sensors.toml explains the fields."""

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
        """For each of `bands` that the sensor has. No band of its own stands for two."""
        sizes = self.pixel_m if isinstance(self.pixel_m, tuple) else (self.pixel_m,) * len(self.bands)
        pairs = sorted(
            (miss, band, place)
            for band in bands
            for place, own in enumerate(self.bands)
            if (miss := _miss(own, band)) is not None
        )
        matched: dict[str, int] = {}
        for _, band, place in pairs:
            if band not in matched and place not in matched.values():
                matched[band] = place
        return {
            band: (pansharpened and self.pansharpened_m) or sizes[matched[band]] for band in bands if band in matched
        }

    def optics(self, sizes: dict[str, float]) -> Optics:
        """For a grid at the finest of these bands' pixel sizes."""
        finest, by_band = min(sizes.values()), self.snr if isinstance(self.snr, dict) else {}
        return Optics(
            gain=self.gain,
            snr=USUAL_SNR if isinstance(self.snr, dict) else self.snr,
            bits=self.bits,
            band_snr=tuple(sorted((band, by_band[band]) for band in sizes if band in by_band)),
            sizes=tuple(sorted((band, size / finest) for band, size in sizes.items() if size > finest)),
        )

    def cost(self, area_km2: float) -> float | None:
        """For a season, in the currency of the user's prices. None where there is no price."""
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


def _miss(own: float | str, band: str) -> float | None:
    if isinstance(own, str):
        return 0 if own.lower() == band else None
    centre, least, greatest = WAVELENGTHS.get(band, (0, 0, 0))
    return abs(own - centre) if least <= own <= greatest else None
