"""How the classes look through the season."""

from typing import Any

import numpy as np
from scipy import special

from bandwise.models import features
from bandwise.crops.folds import Folds
from bandwise.crops.samples import Samples, matching
from bandwise.data.layer_names import layer_named
from bandwise.errors import InputError

Row = dict[str, Any]


def profiles(samples: Samples, feature: str) -> list[Row]:
    """Each label's median and quartiles on each date."""
    if (name := layer_named(feature) or feature) not in (known := features.available(samples.observations.layers)):
        raise InputError(f"There is no feature '{feature}'. Choose from {', '.join(known)}.")
    values, labels = samples.stack.profile(name), samples.places.labels
    return [
        {"class": label, "date": str(day), "lower": lower, "median": median, "upper": upper}
        for label in np.unique(labels).tolist()
        for day, (lower, median, upper) in zip(
            samples.stack.dates, np.percentile(values[:, labels == label], [25, 50, 75], axis=1).T.tolist(), strict=True
        )
    ]


def differences(samples: Samples, folds: Folds, first: str, second: str) -> list[Row]:
    """The first label's mean less the second's, by layer and date, with a 95 % margin that takes blocks as units."""
    labels = samples.places.labels
    members = [np.isin(labels, matching([label], np.unique(labels).tolist())) for label in (first, second)]
    block = np.unique(folds.blocks, axis=0, return_inverse=True)[1]
    count, rows = min(len(np.unique(block[each])) for each in members), []
    for layer in samples.observations.layers:
        for day, values in zip(samples.stack.dates, samples.stack.profile(layer), strict=True):
            ours, theirs = (np.bincount(block, each * (values - values[each].mean()) / each.sum()) for each in members)
            error = np.sqrt(((ours - theirs) ** 2).sum() * count / max(count - 1, 1))
            margin = float(special.stdtrit(count - 1, 0.975) * error) if count > 1 else None
            difference = float(values[members[0]].mean() - values[members[1]].mean())
            rows.append({"band": layer, "date": str(day), "difference": difference, "margin": margin})
    return rows
