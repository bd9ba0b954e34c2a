"""Assess a study, run its experiments, and record its scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bandwise.core.observations import UNDATED
from bandwise.core.progress import Meter
from bandwise.crops import experiments
from bandwise.models import features
from bandwise.crops.assessment import STAGES, HeldOut, Judge
from bandwise.models.features import Stack
from bandwise.crops.samples import LISTED_LABELS, Samples
from bandwise.crops.settings import METHODS
from bandwise.crops.spacing import spacing_of
from bandwise.models.stages import Step
from bandwise.models.stages import steps_for
from bandwise.data.layer_names import layer_named
from bandwise.errors import InputError
from bandwise.store import results
from bandwise.store.database import Row
from bandwise.store.workspace import Workspace
from bandwise.workflows.crops import kept
from bandwise.workflows.crops.request import Study

# Those that Xu et al. drop.
USUALLY_DROPPED = "mndwi", "nir"
UNRECORDED = "classes", "matrix", "macro_f1", "weighted_f1"


def assess(judge: Judge, meter: Meter) -> Row:
    samples = judge.samples
    (found,) = _held_out(judge, meter, [(_steps(samples), samples.stack)])
    spacing, days = spacing_of(samples), samples.stack.dates
    span = "one undated composite" if days[0] == UNDATED else f"{len(days)} dates from {days[0]} to {days[-1]}"
    notes = [f"{len(samples.classes):,} samples; {span}; {', '.join(features.available(samples.observations.layers))}."]
    notes += samples.places.notes
    if others := Counter(samples.places.labels[samples.classes == 0].tolist()).most_common(LISTED_LABELS):
        notes.append(f"Taken as non-cropland: {'; '.join(f'{label} ({count:,})' for label, count in others)}.")
    else:
        notes.append("Every sample is cropland, so there is no mask to judge.")
    if (
        spacing
        and (spacing["semivariogram"]["range"] or 0) > (judge.folds.block_m or 0)
        and samples.settings.split == "blocks"
    ):
        notes.append("The blocks are narrower than the semivariogram's range, so neighbouring folds are still alike.")
    if thin := _in_one_fold(judge):
        notes.append(f"Found in a single fold, and so never both trained on and tested: {', '.join(thin)}.")
    return {
        **judge.report(found),
        "method": samples.settings.method,
        "split": str(judge.folds),
        "learners": found.learners,
        "independence": spacing,
        "notes": notes,
        "held_out": found.classes.tolist(),
    }


def methods(judge: Judge, meter: Meter) -> Row:
    samples = judge.samples
    found = dict(
        zip(
            METHODS,
            _held_out(judge, meter, [(steps_for(samples, name), samples.stack) for name in METHODS]),
            strict=True,
        )
    )
    rows = [
        {"method": name, **experiments.against(judge, each, found[samples.settings.method])}
        for name, each in found.items()
    ]
    pairs = [
        (f"svm-{flat}", flat, experiments.against(judge, found[f"svm-{flat}"], found[flat]))
        for flat in ("forest", "svm")
    ]
    verdicts = [f"{staged} against {flat}: {_verdict(row)}" for staged, flat, row in pairs]
    return {"rows": rows, "verdicts": verdicts, "reports": {name: judge.report(each) for name, each in found.items()}}


def drop(judge: Judge, meter: Meter, features: Sequence[str]) -> Row:
    samples, steps = judge.samples, experiments.quick(_steps(judge.samples))
    used = list(dict.fromkeys(name for step in steps for name in step.features.names))
    names = (
        [layer_named(name) or name for name in features] or [name for name in USUALLY_DROPPED if name in used] or used
    )
    if unknown := [name for name in names if name not in used]:
        raise InputError(f"There is no feature '{unknown[0]}'. Choose from {', '.join(used)}.")
    variants = [steps, *(experiments.without(steps, name) for name in names)]
    found = _held_out(judge, meter, [(each, samples.stack) for each in variants])
    return {
        "rows": [
            {"dropped": name, **experiments.against(judge, each, found[0])}
            for name, each in zip(["nothing", *names], found, strict=True)
        ]
    }


def dates(judge: Judge, meter: Meter) -> Row:
    steps = experiments.quick(_steps(judge.samples))
    stacks = [("all", judge.samples.stack), *experiments.shorter_series(judge.samples.stack, steps)]
    found = _held_out(judge, meter, [(steps, stack) for _, stack in stacks])
    rows = [
        {
            "dates kept": kind,
            "dates": len(set(days)),
            "last": str(days[-1]),
            **experiments.against(judge, each, found[0]),
        }
        for (kind, stack), each in zip(stacks, found, strict=True)
        for days in [stack.observations.dates]
    ]
    return {"rows": rows}


def tuning(judge: Judge, meter: Meter) -> Row:
    steps = [step for step in _steps(judge.samples) if len(step.settles) + bool(step.passes) > 1]
    meter.begin(len(steps) * len(judge.folds.inner(np.arange(len(judge.samples.classes)))), "fold")
    return {"surfaces": {step.name: experiments.surface(replace(judge, tick=meter.tick), step) for step in steps}}


def record(workspace: Workspace, study: Study, method: str, report: Row, split: str) -> None:
    """A row for each stage, in which `f1` is the class mean, and one for each of its classes."""
    shared = {
        "study_id": kept.study_id(study),
        "source": "local",
        "samples": study.inputs.name,
        "synthetic": study.inputs.synthetic,
        "method": method,
        "preset": study.settings.preset,
        "split": split,
        "settings": study.settings.model_dump_json(exclude={"method"}),
    }
    rows = [
        {**shared, "stage": stage, **{key: value for key, value in row.items() if key not in UNRECORDED}}
        for stage in STAGES
        if report[stage]["n"]
        for row in ({**report[stage], "f1": report[stage]["macro_f1"]}, *report[stage]["classes"])
    ]
    results.record_crop_scores(workspace, rows)


def _steps(samples: Samples) -> list[Step]:
    return steps_for(samples, samples.settings.method)


def _held_out(judge: Judge, meter: Meter, variants: list[tuple[list[Step], Stack]]) -> list[HeldOut]:
    meter.begin(len({(step, stack) for steps, stack in variants for step in steps}) * len(judge.folds.tested), "fit")
    ticking = replace(judge, tick=meter.tick)
    return [ticking.held_out(steps, stack) for steps, stack in variants]


def _verdict(row: Row) -> str:
    change, low, high = row["change"], row["change_low"], row["change_high"]
    if low is None:
        return f"{change:+.2f} points of OA, with too few blocks for an interval."
    outcome = "two stages are better" if low > 0 else "one stage is better" if high < 0 else "no clear difference"
    return f"{change:+.2f} points of OA (95 %: {low:+.2f} to {high:+.2f}), so {outcome}."


def _in_one_fold(judge: Judge) -> list[str]:
    classes, numbers = judge.samples.classes, judge.folds.numbers
    return [name for index, name in enumerate(judge.samples.names) if len(set(numbers[classes == index])) == 1]
