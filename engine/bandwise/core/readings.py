"""How a time series and its samples are to be read."""

from pydantic import Field

from bandwise.core.record import Record

CLOUD_LIMIT = 80.0


class SeriesReading(Record):
    """`offset` is in stored units, for files that do not give their own. `cloud_limit` is in percent."""

    bands: tuple[str, ...] = ()
    dates: str = ""
    offset: float = Field(default=0.0, ge=-2000, le=2000)
    cloud_limit: float = Field(default=CLOUD_LIMIT, ge=0, le=100)


class SampleReading(Record):
    """`group_field` says which samples share a field. `crs` is that of a table's coordinates."""

    label_field: str | None = None
    group_field: str | None = None
    encoding: str | None = None
    crs: str | None = None
    outside_is_other: bool = False
