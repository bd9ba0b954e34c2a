"""A map's accuracy as it is usually reported, with intervals from a block bootstrap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bandwise.metrics import bootstrap, confusion
from bandwise.metrics.blocks import BlockTallies
from bandwise.metrics.bootstrap import Score

RANGES = {"kappa": (-1, 1), "area_bias": (-100, np.inf)}


def report(blocks: BlockTallies, names: Sequence[str]) -> dict[str, Any]:
    """Of one run. Plain values, with None for the undefined."""
    pooled = blocks.tallies[0].sum(0)
    f1, true = confusion.class_scores(pooled)["f1"], pooled[1]
    classes = [
        {
            "class": name,
            "n": int(true[index]),
            **{
                key: value
                for score, trials in (("pa", true[index]), ("ua", pooled[2, index]), ("f1", 0))
                for key, value in measured(blocks, score, of_class(score, index), trials).items()
            },
            "kappa": kappa,
        }
        for (index, name), kappa in zip(
            enumerate(names), confusion.listed(confusion.kappa(confusion.against_rest(pooled))), strict=True
        )
    ]
    return {
        **measured(blocks, "oa", confusion.accuracy, true.sum()),
        **measured(blocks, "kappa", confusion.kappa),
        "macro_f1": float(np.nanmean(f1)),
        "weighted_f1": float(np.nansum(f1 * true) / true.sum()),
        "n": int(true.sum()),
        "classes": classes,
    }


def of_class(score: str, index: int) -> Score:
    return lambda tallies: confusion.class_scores(tallies)[score][..., index]


def measured(blocks: BlockTallies, name: str, score: Score, trials: float = 0) -> dict[str, float | None]:
    """The last run's score, with the ends of its 95 % interval.

    With no error at all, or no hit, every draw is the same. A share of `trials` then gets the exact binomial bound.
    """
    last = replace(blocks, tallies=blocks.tallies[-1:])
    value, draws = float(score(last.tallies[0].sum(0))), bootstrap.draw_scores(last, score).scores
    low, high = [np.nan] * 2 if draws is None else np.clip(bootstrap.interval(draws), *RANGES.get(name, (0, 100)))
    if low == high:
        bound = 100 * bootstrap.TAIL ** (1 / trials) if trials else np.nan
        low, high = (
            (bound, 100) if trials and value == 100 else (0, 100 - bound) if trials and not value else (np.nan,) * 2
        )
    return _columns(name, value, low, high)


def change(blocks: BlockTallies, name: str, score: Score) -> dict[str, float | None]:
    """The second run's score less the first's, both on the same draws of blocks."""
    draws = bootstrap.draw_scores(blocks, score).scores
    ends = [np.nan] * 2 if draws is None else bootstrap.interval(np.diff(draws))
    return _columns(name, np.diff(score(blocks.tallies.sum(1)))[0], *ends)


def _columns(name: str, *values: Any) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), confusion.listed(np.array(values)), strict=True))
