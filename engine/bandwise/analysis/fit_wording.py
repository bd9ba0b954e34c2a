"""A fit in sentences, the same for the page and the command."""

from typing import TYPE_CHECKING

from bandwise.analysis.surface import Quantity
from bandwise.analysis.targets import Target
from bandwise.core.text import counted

if TYPE_CHECKING:
    from bandwise.analysis.fits import Fit


def answer(fit: "Fit", target: float) -> list[str]:
    """Say what a target takes, and then what bands and pixel size are worth."""
    goal = Target(target, fit.sense).describe(fit.measurements.kind.label)
    return [(_bands_for if fit.has_bands else _pixels_for)(fit, target, goal), worth(fit)]


def worth(fit: "Fit") -> str:
    """Say how the score changes with one more band and with twice the pixel size, and how the two compare."""
    changes = {"One more band": fit.points_per_band(), "Twice the pixel size": fit.points_per_halving()}
    sentences = [f"{what} {_changes(change)}." for what, change in changes.items() if change.value is not None]
    rate, halving = fit.bands_per_halving().value, fit.points_per_halving().interval
    if rate is not None and rate > 0 and halving and not halving.low <= 0 <= halving.high:
        sentences.append(f"Making up for that takes {rate:.1f} more bands.")
    return " ".join(sentences)


def quality(fit: "Fit") -> str:
    """Say how well a surface fits its points."""
    parts = [
        f"R² {_figure(fit.r2, 3)}",
    ]
    if fit.leave_one_out is not None:
        parts.append(f"leave-one-out error {fit.leave_one_out:.2f} points")
    if fit.anchor:
        lines = zip(("bands", "pixel size"), fit.line_r2, (fit.has_bands, fit.has_levels), strict=True)
        parts += [f"R² of the line along {name} {_figure(r2, 4)}" for name, r2, is_fitted in lines if is_fitted]
        parts.append(f"anchored on {fit.measurements.title(fit.anchor)}")
    return "; ".join(parts)


def _bands_for(fit: "Fit", target: float, goal: str) -> str:
    needed, (fewest, most) = {level: fit.bands_needed(target, level) for level in fit.levels}, fit.band_range
    sizes: dict[str, list[str]] = {}
    for level, bands in needed.items():
        if bands.value is None:
            continue
        if bands.value > most:
            count = f"more than {counted(most, 'band')}"
        else:
            count = f"{bands.value:.1f} bands" if bands.value > fewest else f"no more than {counted(fewest, 'band')}"
        sizes.setdefault(count, []).append(fit.sweep.pixel_size(level))
    if not sizes:
        return f"The fit cannot say how many bands {goal} takes: {needed[fit.levels[0]].reason}."
    return f"By the fit, {goal} takes {'; '.join(f'{count} at {_listed(at)}' for count, at in sizes.items())}."


def _pixels_for(fit: "Fit", target: float, goal: str) -> str:
    found, size = fit.coarsest(target), fit.sweep.pixel_size
    if found.level is None:
        return f"The fit gives no pixel size for {goal}: {found.reason}."
    limit = size(found.level) + (", the coarsest that was measured" if found.level == fit.levels[-1] else "")
    if found.sure_level is None:
        doubt = "That is not certain at any pixel size, given the fit's uncertainty."
    elif found.sure_level == found.level:
        doubt = "That holds at the worse end of the 95 % interval too."
    else:
        doubt = f"At the worse end of the 95 % interval, that holds up to {size(found.sure_level)}."
    return f"By the fit, {goal} is reached with pixels up to {limit}. {doubt}"


def _changes(change: Quantity) -> str:
    """Word a change, with its interval counted in the same direction."""
    sign, verb = (-1, "takes off") if (change.value or 0) < 0 else (1, "adds")
    amount = f"{verb} {abs(change.value or 0):.1f} points"
    if not change.interval:
        return amount
    low, high = sorted(sign * end for end in change.interval)
    return f"{amount} (95 %: {low:.1f} to {high:.1f})"


def _listed(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _figure(value: float | None, decimals: int) -> str:
    return "undefined" if value is None else f"{value:.{decimals}f}"
