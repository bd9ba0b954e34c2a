"""A plan in sentences, the same for the page, the command and the report."""

import shlex
from collections import defaultdict
from itertools import groupby
from typing import TYPE_CHECKING

from bandwise.analysis.planning.choices import Choice, Verdict
from bandwise.analysis.planning.curves import Estimate
from bandwise.models.recipes import budget_unit
from bandwise.store import results

if TYPE_CHECKING:
    from bandwise.analysis.planning.plan import Plan


def goal(plan: "Plan") -> str:
    """Say what the target is, as in "IoU 70 or more"."""
    return plan.target.describe(plan.measurements.kind.label)


def money(plan: "Plan", amount: float) -> str:
    """Write an amount in the user's currency, as in "1,200 EUR"."""
    figure = f"{amount:,.0f}" if amount >= 100 or amount == round(amount) else f"{amount:.2f}"
    return f"{figure} {plan.currency}" if plan.currency else figure


def with_currency(plan: "Plan", heading: str) -> str:
    """Give a heading its unit, as in "Cost, EUR"."""
    return f"{heading}, {plan.currency}" if plan.currency else heading


def limits(plan: "Plan") -> str:
    """Say what the buyer has asked for."""
    settings, asked = plan.settings, [f"Area: {plan.settings.area:,.12g} km²."]
    if settings.budget is not None:
        asked.append(f"Budget for a season: {money(plan, settings.budget)}.")
    if settings.revisit is not None:
        asked.append(f"Days between visits: at most {settings.revisit:g}.")
    if settings.free:
        asked.append("Free imagery only.")
    if settings.gsd and not plan.sweep.native_gsd_m:
        asked.append(f"The dataset's pixel size is taken to be {settings.gsd:g} m.")
    return " ".join(asked)


def verdict(plan: "Plan") -> list[str]:
    """Conclude on the sensor and on the configuration, and say what the baseline scores."""
    best = plan.options[0]
    caveat = "On synthetic data: " if plan.sweep.synthetic else ""
    opening = f"The least data that reaches {goal(plan)} is"
    if best.lacks_skill:
        opening = "Nothing measured clearly beats the baseline. Train for longer. The best is"
    elif not best.reaches:
        skilled = "with skill" if any(point.has_skill is False for point in plan.measurements.points) else "measured"
        opening = f"Nothing {skilled} reaches {goal(plan)} with confidence. The closest is"
    on_configuration = f"{opening} {best.title} at {plan.pixel_size(best.level)}: {_quoted(plan, best)}."
    on_baseline = plan.measurements.baseline_remark(plan.target.value)
    return [caveat + _on_sensors(plan), on_configuration, *filter(None, [on_baseline])]


def check_remark(plan: "Plan", choice: Choice) -> str:
    """Say how a sensor's check compares with what was predicted."""
    if not (check := choice.check) or not choice.estimate:
        return f"{choice.name} has not been checked."
    if check.converged:
        state = "converged"
    elif check.finished:
        state = "still rising"
    else:
        state = "unfinished,"
    budget = f"{check.run.sweep.steps:,} {budget_unit(check.run.sweep.model)}"
    return (
        f"{choice.name}, {choice.estimate.title}: predicted {choice.estimate.score:.1f}; simulated with its "
        f"optics and trained from scratch ({state} at {budget}), {_quoted(plan, check.estimate)}."
    )


def assumptions(plan: "Plan") -> list[str]:
    """List what a plan rests on."""
    sweep, measured = plan.sweep, plan.measurements
    if sweep.source == "published":
        choosing = [
            "Published scores have no validation figures or intervals, so choices rest on the printed score.",
            "The paper varies resolution for one subset only. The others are taken to lose as much.",
        ]
    else:
        chosen_by = "validation scores"
        if all(point.validation is None for point in measured.points):
            chosen_by = "test scores, since these runs have no validation scores"
        choosing = [
            f"Choices rest on {chosen_by}, at the worse end of the 95 % interval.",
            "Test scores are quoted, and one that misses the target rules its choice out.",
            "So does any run with no skill that a choice rests on, also through interpolation.",
            f"Test intervals and probabilities: {measured.basis}.",
            f"Validation intervals: {measured.validation.basis}.",
            "They do not cover errors in the labels, or other land or seasons.",
        ]
    return [
        f"Scores: {measured.convention}.",
        *choosing,
        "Between measured pixel sizes, each subset's score is interpolated in a straight line.",
        "Plain resampling flatters coarse sensors and short training understates all, so a sensor must be checked.",
        "Bands are matched by centre wavelength. Other bands, band widths, clouds and view angles are not modelled.",
        *_unknown_bands(plan),
        f"Costs are for one season, from the prices that you entered{f' in {plan.currency}' if plan.currency else ''}.",
        *filter(None, (sweep.note, sweep.citation)),
    ]


def commands(plan: "Plan") -> list[str]:
    """List the commands that reproduce a plan: its sweep, its checks and its report."""
    sweep = plan.sweep
    lines = _sweep_commands(plan) if sweep.source == "local" else []
    options = {"sweep": sweep.id, "target": plan.target.value, "score": plan.measurements.score, **dict(plan.settings)}
    lines += [_command("plan", sweep.dataset, options | {"check": each.name}) for each in plan.choices if each.check]
    return [*lines, _command("plan", sweep.dataset, options | {"report": "plan.html"})]


def _unknown_bands(plan: "Plan") -> list[str]:
    """Name the bands in the user's file that say nothing of their wavelength, and that the dataset lacks."""
    return [
        f"The band '{band}' of {choice.name} is not used, since it is neither a known band nor a wavelength."
        for choice in plan.choices
        for band, meaning in zip(choice.sensor.bands, choice.sensor.meanings, strict=True)
        if meaning is None and str(band).lower() not in plan.measurements.bands
    ]


def _sweep_commands(plan: "Plan") -> list[str]:
    """List a command for each seed and set of subsets, since a sweep need not be a full grid."""
    sweep, grids = plan.sweep, defaultdict(list)
    runs = sorted(results.runs(plan.measurements.store, sweep), key=lambda run: run.seed or 0)
    for (seed, level), group in groupby(runs, key=lambda run: (run.seed, run.level)):
        grids[seed, ",".join(run.configuration.label for run in group)].append(str(level))
    settings = {name: getattr(sweep, name) for name in ("model", "preset", "protocol", "degradation", "steps")}
    return [
        _command("sweep", sweep.dataset, settings | {"bands": bands, "levels": ",".join(levels), "seed": seed})
        for (seed, bands), levels in grids.items()
    ]


def _command(name: str, dataset: str, options: dict[str, object]) -> str:
    given = {key: value for key, value in options.items() if value is not None and value is not False}
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in given.items()]
    arguments = [*flags, "--", dataset] if dataset.startswith("-") else [dataset, *flags]
    return shlex.join(["bandwise", name, *arguments])


def _on_sensors(plan: "Plan") -> str:
    if not plan.native_m:
        return "The dataset's pixel size is unknown, so no sensor can be placed."
    if (chosen := plan.recommendation) and (checked := chosen.checked):
        cost = "no price entered" if chosen.cost is None else "free"
        if chosen.cost:
            cost = f"{money(plan, chosen.cost)} for {plan.settings.area:,.12g} km²"
        return f"Recommended: {chosen.name} ({cost}), with {checked.title}. Checked: {_quoted(plan, checked)}."
    if candidates := [choice.name for choice in plan.choices if choice.verdict == Verdict.CANDIDATE]:
        return f"No sensor is recommended until it passes a check. Candidates, cheapest first: {'; '.join(candidates)}."
    if unskilled := [choice.name for choice in plan.choices if choice.verdict == Verdict.NO_SKILL]:
        return f"No sensor is recommended. The runs for these have no skill: {'; '.join(unskilled)}."
    return "No sensor within the measured range and your limits is expected to reach the target."


def _quoted(plan: "Plan", estimate: Estimate) -> str:
    score = f"{plan.measurements.kind.label} {estimate.score:.1f}"
    if estimate.low is not None:
        score += f" (95 %: {estimate.low:.1f} to {estimate.high:.1f})"
    if plan.baseline is not None:
        score += f" against a baseline of {plan.baseline:.1f}"
    if estimate.lacks_skill:
        return f"test {score}, with no skill"
    if estimate.probability is None:
        return f"{score}, with no interval"
    chance = f"{estimate.probability:.0f}"
    if estimate.probability > 99:
        chance = "over 99"
    elif estimate.probability < 1:
        chance = "under 1"
    return f"test {score}, {chance} % likely to reach the target"
