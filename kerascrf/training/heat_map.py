"""The transitions as a picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

RED, BLUE, GREY = (200, 40, 40), (40, 90, 200), (190, 190, 190)
MOST_STATES = 300  # a larger picture would be unreadable, and slow to show


def heat_map(scores: np.ndarray, allowed: np.ndarray, states: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """An RGB image of `scores` [from, to], and lines that explain it.

    The built-in font has only Latin letters, so other names are drawn as numbers, which the lines resolve.
    """
    legend = ["The score of the row's label followed by the column's."]
    if len(states) > MOST_STATES:
        legend.append(f"The first {MOST_STATES} of {len(states)} labels.")
        shown = np.s_[:MOST_STATES, :MOST_STATES]
        scores, allowed, states = scores[shown], allowed[shown], states[:MOST_STATES]
    names = [s if s.isascii() and s.isprintable() and len(s) <= 40 else f"#{i + 1}" for i, s in enumerate(states)]
    legend += [f"{name} is {state}" for name, state in zip(names, states, strict=True) if name != state]

    cell, font = (36 if len(names) <= 40 else 14), ImageFont.load_default(12)
    margin, side = 12 + round(max(map(font.getlength, names))), cell * len(names)
    strength = (np.abs(scores) / max(np.abs(scores[allowed]).max(initial=0), 1e-6)).clip(0, 1)[..., None]
    colours = 255 + strength * (np.where(scores[..., None] > 0, RED, BLUE) - 255)
    grid = Image.fromarray(np.where(allowed[..., None], colours, GREY).astype(np.uint8))
    strip = Image.new("RGB", (margin, side), "white")
    for index, name in enumerate(names):
        ImageDraw.Draw(strip).text((margin / 2, (index + 0.5) * cell), name, "black", font, anchor="mm")

    image = Image.new("RGB", (max(margin + side, 420), margin + side + 24), "white")
    image.paste(grid.resize((side, side), Image.Resampling.NEAREST), (margin, margin))
    image.paste(strip, (0, margin))
    image.paste(strip.rotate(90, expand=True), (margin, 0))
    draw = ImageDraw.Draw(image)
    draw.text(
        (6, margin + side + 6), "From row to column. Red is likely, blue unlikely, grey impossible.", "black", font
    )
    for row, column in np.argwhere(allowed) if cell > 30 else ():
        centre = (margin + (column + 0.5) * cell, margin + (row + 0.5) * cell)
        ink = "white" if strength[row, column] > 0.7 else "black"
        draw.text(centre, f"{scores[row, column]:.1f}"[:5], ink, font, anchor="mm")
    return np.asarray(image), legend
