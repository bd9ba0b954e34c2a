"""How the samples lie, and how alike neighbours are."""

from functools import lru_cache
from typing import Any

import numpy as np

from bandwise.core.observations import UNDATED
from bandwise.crops import indices
from bandwise.crops.samples import Samples
from bandwise.metrics import independence

HISTOGRAM_BINS = 24


@lru_cache(maxsize=2)
def spacing_of(samples: Samples) -> dict[str, Any] | None:
    """Of NDVI on the date when the cropland is greenest."""
    if not samples.places.located:
        return None
    features = indices.available(samples.observations.layers)
    feature, points = "ndvi" if "ndvi" in features else features[0], samples.places.metres()
    profile = samples.stack.profile(feature).astype(float)
    peak, distances = int(profile[:, samples.classes > 0].mean(1).argmax()), independence.nearest_distances(points)
    counts, edges = np.histogram(np.log10(distances.clip(1)), HISTOGRAM_BINS)
    index, p = independence.morans_i(points, profile[peak])
    return {
        "of": feature.upper() + f" on {samples.stack.dates[peak]}" * (samples.stack.dates[peak] != UNDATED),
        "nearest_quartiles_m": np.percentile(distances, [25, 50, 75]).tolist(),
        "nearest_histogram": {"edges_m": (10**edges).tolist(), "samples": counts.tolist()},
        "morans_i": index,
        "morans_p": p,
        "semivariogram": independence.semivariogram(points, profile[peak]),
    }
