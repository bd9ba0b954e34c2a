"""Colours that stay apart under the common kinds of colour blindness."""

from itertools import cycle, islice

Colour = tuple[int, int, int]

# Okabe and Ito (2008), then Tol's muted scheme (2021).
ORANGE, SKY, GREEN, YELLOW = (230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66)
BLUE, VERMILION, PURPLE, GREY = (0, 114, 178), (213, 94, 0), (204, 121, 167), (70, 70, 70)
INDIGO, TEAL, FOREST, OLIVE = (51, 34, 136), (68, 170, 153), (17, 119, 51), (153, 153, 51)
SAND, WINE, MAGENTA = (221, 204, 119), (136, 34, 85), (170, 68, 153)
WHITE, SLATE = (255, 255, 255), (138, 143, 152)
# No oranges, which mark errors.
CATEGORICAL = (YELLOW, GREEN, BLUE, PURPLE, SKY, INDIGO, TEAL, FOREST, OLIVE, SAND, WINE, MAGENTA)
# Each is the colour farthest in CIELAB from all before it and from those of errors: 20 or more, for normal vision.
FURTHER = """
    773300 66ff88 ff3366 ff9977 9988ff aa9988 444400 dd9900 55aa11 00ffcc bb1111 ccbbff bbeebb ff88ff 443366 00eeff
    ff44aa bbee77 aa5555 227788 8888aa aa7744 ffbbbb 8822aa 446644 1166cc 66cc77 880022 ff7788 004466 8866aa 99dddd
    ff6655 88aa77 bb0055 aa6600 446600 663333 ccbbcc 99bb00 bb66ee eeddbb 885577 bb0099 ffaaee ffbb77 776644 77aa44
    bbaa00 3366ee ffcc55 bbddff
"""
FALSE_POSITIVE, FALSE_NEGATIVE, WRONG_CLASS = (255, 110, 0), (0, 170, 255), (255, 110, 0)
PROBABILITY_RAMP: tuple[Colour, ...] = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))


def categorical(count: int) -> list[Colour]:
    """Return `count` different colours for up to 64 classes. The first twelve are safe for colour blindness."""
    return [*CATEGORICAL, *map(rgb, FURTHER.split())][:count]


def for_lines(count: int) -> list[str]:
    """Return `count` CSS colours for a chart's lines, which show on a light and on a dark page."""
    more = [css(colour) for colour in (TEAL, OLIVE, MAGENTA, SLATE)]
    return list(islice(cycle(CHART + more), count))


def css(colour: Colour) -> str:
    """Write a colour as #rrggbb."""
    return "#{:02x}{:02x}{:02x}".format(*colour)


def rgb(text: str) -> Colour:
    """Read a colour that is written as #rrggbb."""
    red, green, blue = bytes.fromhex(text.removeprefix("#"))
    return red, green, blue


CHART = list(map(css, (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)))
