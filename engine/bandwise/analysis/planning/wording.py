"""A plan as sentences and rows, the same for the page, the command and the report."""

import shlex
from collections import defaultdict
from itertools import groupby

from bandwise.analysis.curves import Outlook
from bandwise.analysis.planning.choices import CANDIDATE, EXTRAPOLATED, FINER, Choice
from bandwise.analysis.planning.plan import Plan
from bandwise.models.recipes import budget_unit
from bandwise.store import results
from bandwise.store.database import Row


def goal(plan: Plan) -> str:
    label, value = plan.evidence.kind.label, plan.target.value
    return {1: f"{label} {value:g} or more", -1: f"{label} {value:g} or less", 0: f"{label} within ±{abs(value):g}"}[
        plan.target.sense
    ]


def verdict(plan: Plan) -> list[str]:
    """On the sensor, and on the configuration."""
    best, data = plan.options[0], "On synthetic data: " * plan.evidence.sweep["synthetic"]
    size = f"{size_m:.3g} m" if (size_m := plan.pixel_m(best)) else f"level {best.level:g}"
    opening = f"The least data that reaches {goal(plan)} is"
    if not best.reaches:
        opening = f"Nothing measured reaches {goal(plan)} with confidence. The closest is"
    least = f"{opening} {best.name} at {size}: {_quoted(plan, best)}."
    return [data + _on_sensors(plan), least]


def configuration_rows(plan: Plan, outlooks: list[Outlook]) -> list[Row]:
    return [
        {
            "bands": each.name,
            "level": each.level,
            "gsd_m": plan.pixel_m(each),
            **_scores(plan, each),
            "megabytes": plan.megabytes(each),
            "basis": each.basis,
        }
        for each in outlooks
    ]


def sensor_rows(plan: Plan) -> list[Row]:
    return [
        {
            "name": choice.sensor.name,
            "standing": choice.standing + f" ({choice.broken_limit})" * bool(choice.broken_limit),
            "bands": choice.outlook and choice.outlook.name,
            "gsd_m": choice.pixel_m,
            **_scores(plan, choice.outlook),
            "checked": choice.check.outlook.score if choice.check and choice.check.finished else None,
            "cost": choice.cost,
            "revisit_days": choice.sensor.revisit_days,
            "extrapolated": choice.standing in (EXTRAPOLATED, FINER),
        }
        for choice in plan.choices
    ]


def check_remark(plan: Plan, choice: Choice) -> str:
    if not choice.check or not choice.outlook:
        return f"{choice.sensor.name} has not been checked."
    check, steps = choice.check, f"{choice.check.run['steps']:,} {budget_unit(choice.check.run['model'])}"
    state = (
        f"levelled off at {steps}"
        if check.levelled
        else f"still rising at {steps}"
        if check.finished
        else f"unfinished, at {steps}"
    )
    return (
        f"{choice.sensor.name}, {choice.outlook.name}: predicted {choice.outlook.score:.1f}; simulated with its "
        f"optics and trained from scratch ({state}), {_quoted(plan, check.outlook)}."
    )


def assumptions(plan: Plan) -> list[str]:
    sweep, evidence = plan.evidence.sweep, plan.evidence
    if sweep["source"] == "published":
        choosing = [
            "Published scores have no validation figures or intervals, so choices rest on the printed score.",
            "The paper varies resolution for one subset only. The others are taken to lose as much.",
        ]
    else:
        choosing = [
            "Choices rest on validation scores, at the worse end of the 95 % interval.",
            "Test scores are quoted, and one that misses the target rules its choice out.",
            f"Intervals and probabilities: {evidence.basis}.",
            "They do not cover errors in the labels, or other land or seasons.",
        ]
    remarks = [
        f"Scores: {evidence.convention}.",
        *choosing,
        "Between measured levels, each subset's score is interpolated in a straight line.",
        "Plain resampling flatters coarse sensors and short training understates all, so a sensor must be checked.",
        "Bands are matched by centre wavelength. Other bands, band widths, clouds and view angles are not modelled.",
        "Costs are for one season, from the prices that you entered.",
    ]
    return [*remarks, *filter(None, (sweep["note"], sweep["citation"]))]


def commands(plan: Plan) -> list[str]:
    """Those that reproduce the plan in a workspace that has the dataset."""
    sweep, limits = plan.evidence.sweep, plan.limits
    lines = _sweep_commands(plan) if sweep["source"] == "local" else []
    options = {
        "sweep": sweep["sweep_id"],
        "target": plan.target.value,
        "score": plan.evidence.score,
        "area": limits.area_km2,
    }
    options |= {"budget": limits.budget, "revisit": limits.revisit_days, "free": limits.free_only or None}
    options |= {"gsd": None if sweep["native_gsd_m"] else plan.native_m}
    lines += [
        _command("plan", sweep["dataset"], {**options, "check": each.sensor.name})
        for each in plan.choices
        if each.check
    ]
    return [*lines, _command("plan", sweep["dataset"], {**options, "report": "plan.html"})]


def _sweep_commands(plan: Plan) -> list[str]:
    """One for each seed and set of subsets, since a sweep need not be a full grid."""
    sweep, grids = plan.evidence.sweep, defaultdict(list)
    runs = sorted(results.runs(plan.workspace, sweep["sweep_id"]), key=lambda run: run["seed"])
    for (seed, level), group in groupby(runs, key=lambda run: (run["seed"], run["level"])):
        grids[seed, ",".join(run["bands"] for run in group)].append(str(level))
    settings = {key: sweep[key] for key in ("model", "preset", "protocol", "degradation", "steps")}
    return [
        _command("sweep", sweep["dataset"], {**settings, "bands": bands, "levels": ",".join(levels), "seed": seed})
        for (seed, bands), levels in grids.items()
    ]


def _command(name: str, dataset: str, options: dict[str, object]) -> str:
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items() if value is not None]
    return shlex.join(
        ["bandwise", name, *flags, "--", dataset] if dataset.startswith("-") else ["bandwise", name, dataset, *flags]
    )


def _on_sensors(plan: Plan) -> str:
    if not plan.native_m:
        return "The dataset's pixel size is unknown, so no sensor can be placed."
    if (chosen := plan.recommendation) and chosen.best_known:
        cost = (
            "no price entered"
            if chosen.cost is None
            else f"{chosen.cost:,.0f} for {plan.limits.area_km2:g} km²"
            if chosen.cost
            else "free"
        )
        checked = _quoted(plan, chosen.best_known)
        return f"Recommended: {chosen.sensor.name} ({cost}), with {chosen.best_known.name}. Checked: {checked}."
    if candidates := [choice.sensor.name for choice in plan.choices if choice.standing == CANDIDATE]:
        return f"No sensor is recommended until it passes a check. Candidates, cheapest first: {'; '.join(candidates)}."
    return "No sensor within the measured range and your limits is expected to reach the target."


def _quoted(plan: Plan, outlook: Outlook) -> str:
    score = f"{plan.evidence.kind.label} {outlook.score:.1f}"
    if outlook.probability is None:
        return f"{score}, with no interval"
    chance = (
        "over 99"
        if outlook.probability > 99
        else "under 1"
        if outlook.probability < 1
        else f"{outlook.probability:.0f}"
    )
    return f"test {score} (95 %: {outlook.low:.1f} to {outlook.high:.1f}), {chance} % likely to reach the target"


def _scores(plan: Plan, outlook: Outlook | None) -> Row:
    """An extrapolated figure has no interval that could be trusted."""
    sure = outlook if outlook and outlook.basis != "extrapolated" else None
    return {
        plan.evidence.score: outlook and outlook.score,
        **{name: sure and getattr(sure, name) for name in ("low", "high", "probability", "validation")},
    }
