"""Colours that stay apart under the common kinds of colour blindness."""

from itertools import cycle, islice

from bandwise.core.legend import Legend

Colour = tuple[int, int, int]

# Okabe and Ito (2008), then Tol's muted scheme (2021).
ORANGE, SKY, GREEN, YELLOW = (230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66)
BLUE, VERMILION, PURPLE, GREY = (0, 114, 178), (213, 94, 0), (204, 121, 167), (70, 70, 70)
INDIGO, TEAL, FOREST, OLIVE = (51, 34, 136), (68, 170, 153), (17, 119, 51), (153, 153, 51)
SAND, WINE, MAGENTA = (221, 204, 119), (136, 34, 85), (170, 68, 153)
WHITE, SLATE = (255, 255, 255), (138, 143, 152)
# No oranges, which mark errors.
CATEGORICAL = (YELLOW, GREEN, BLUE, PURPLE, SKY, WHITE, INDIGO, TEAL, FOREST, OLIVE, SAND, WINE, MAGENTA)
FALSE_POSITIVE, FALSE_NEGATIVE, WRONG_CLASS = (255, 110, 0), (0, 170, 255), (255, 110, 0)
PROBABILITY_RAMP: tuple[Colour, ...] = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))


def class_colours(legend: Legend) -> list[Colour]:
    """Return a colour for each class: grey for a background, and their own for RGB labels."""
    if legend.has_background:
        return [GREY, *categorical(legend.count - 1)]
    if legend.coloured:
        return list(map(legend.colour, legend.classes))
    return categorical(legend.count)


def categorical(count: int) -> list[Colour]:
    """Return `count` colours for classes, which repeat when they run out."""
    return list(islice(cycle(CATEGORICAL), count))


def for_lines(count: int) -> list[str]:
    """Return `count` CSS colours for a chart's lines, which show on a light and on a dark page."""
    more = [css(colour) for colour in (TEAL, OLIVE, MAGENTA, SLATE)]
    return list(islice(cycle(CHART + more), count))


def css(colour: Colour) -> str:
    """Write a colour as #rrggbb."""
    return "#{:02x}{:02x}{:02x}".format(*colour)


CHART = list(map(css, (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)))
