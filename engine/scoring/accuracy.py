"""A map's accuracy as it is usually reported, with intervals from a block bootstrap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.scoring import bootstrap, confusion
from engine.scoring.blocks import BlockTallies
from engine.scoring.bootstrap import Score

PER_CLASS = "pa", "ua", "f1"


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
                for score in PER_CLASS
                for key, value in measured(blocks, score, of_class(score, index)).items()
            },
            "kappa": kappa,
        }
        for (index, name), kappa in zip(
            enumerate(names), confusion.listed(confusion.kappa(confusion.against_rest(pooled))), strict=True
        )
    ]
    return {
        **measured(blocks, "oa", confusion.accuracy),
        **measured(blocks, "kappa", confusion.kappa),
        "macro_f1": float(np.nanmean(f1)),
        "weighted_f1": float(np.nansum(f1 * true) / true.sum()),
        "n": int(true.sum()),
        "classes": classes,
    }


def of_class(score: str, index: int) -> Score:
    return lambda tallies: confusion.class_scores(tallies)[score][..., index]


def measured(blocks: BlockTallies, name: str, score: Score) -> dict[str, float | None]:
    """The last run's score, with the ends of its 95 % interval."""
    last = replace(blocks, tallies=blocks.tallies[-1:])
    draws, most = (
        bootstrap.draw_scores(last, score).scores,
        1 if name == "kappa" else np.inf if name == "area_bias" else 100,
    )
    ends = [np.nan] * 2 if draws is None else np.clip(bootstrap.interval(draws), 0 if most == 100 else -100, most)
    return _columns(name, score(last.tallies[0].sum(0)), *ends)


def change(blocks: BlockTallies, name: str, score: Score) -> dict[str, float | None]:
    """The second run's score less the first's, both on the same draws of blocks."""
    draws = bootstrap.draw_scores(blocks, score).scores
    ends = [np.nan] * 2 if draws is None else bootstrap.interval(np.diff(draws))
    return _columns(name, np.diff(score(blocks.tallies.sum(1)))[0], *ends)


def _columns(name: str, *values: Any) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), confusion.listed(np.array(values)), strict=True))
