"""The rasters that come with a product's bands and hold no imagery: angles, aerosol, temperature, thumbnails."""

import re
from collections.abc import Sequence
from pathlib import Path

from bandwise.data.band_files import band_in_name

LANDSAT = r"qa_radsat|(?:sr_)?qa_aerosol|sr_cloud_qa|sr_atmos_opacity|st_[a-z]\w+|[sv][az]a|thumb_\w+"
SENTINEL_2 = r"(?:aot|wvp|tci|cld|snw)(?:[_-]\d\dm)?|pvi|visual|thumbnail|preview|overview"
ENDING = re.compile(rf"(?:^|[_.-])(?:{LANDSAT}|{SENTINEL_2})$", re.IGNORECASE)


def without_ancillary(paths: Sequence[Path]) -> list[Path]:
    """Leave out the files that are named as ancillary, where they lie among band files."""
    if not (ancillary := {path for path in paths if ENDING.search(path.stem)}):
        return list(paths)
    folders = {path.parent for path in paths if path not in ancillary and band_in_name(path)}
    return [path for path in paths if path not in ancillary or path.parent not in folders]
