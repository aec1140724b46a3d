"""Drawing the CRF's transitions as a heat map."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

RED, BLUE, GREY = (200, 40, 40), (40, 90, 200), (190, 190, 190)
WHITE = 255
CAPTION = "From row to column. Red is likely, blue unlikely, grey impossible."

MAX_STATES = 300  # a larger picture would be unreadable, and slow to show
MAX_STATES_WITH_NUMBERS = 40  # up to here, the cells are large enough to show their scores
MAX_NAME_LENGTH = 40
DARK_STRENGTH = 0.7  # a score is written in white on a colour stronger than this

# In pixels.
LARGE_CELL, SMALL_CELL, FONT_SIZE, PADDING = 36, 14, 12, 6
CAPTION_WIDTH, CAPTION_HEIGHT = 420, 24


def heat_map(scores: np.ndarray, allowed: np.ndarray, states: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Draw transition scores as a picture.

    The built-in font has only Latin letters, so other names are drawn as numbers, which the legend resolves.

    Args:
        scores: [from, to].
        allowed: bool [from, to]. The other cells are grey.
        states: the name of each row and column.

    Returns:
        The image, uint8 [height, width, 3], and the lines of its legend.
    """
    legend = ["The score of the row's label followed by the column's."]
    if len(states) > MAX_STATES:
        legend.append(f"The first {MAX_STATES} of {len(states)} labels.")
        shown = np.s_[:MAX_STATES, :MAX_STATES]
        scores, allowed, states = scores[shown], allowed[shown], states[:MAX_STATES]
    names = [state if _can_draw(state) else f"#{number}" for number, state in enumerate(states, 1)]
    legend += [f"{name} is {state}" for name, state in zip(names, states, strict=True) if name != state]

    largest = max(np.abs(scores[allowed]).max(initial=0), 1e-6)
    strength = (np.abs(scores) / largest).clip(0, 1)[..., None]
    colours = WHITE + strength * (np.where(scores[..., None] > 0, RED, BLUE) - WHITE)
    grid = Image.fromarray(np.where(allowed[..., None], colours, GREY).astype(np.uint8))

    shows_numbers = len(names) <= MAX_STATES_WITH_NUMBERS
    cell = LARGE_CELL if shows_numbers else SMALL_CELL
    font = ImageFont.load_default(FONT_SIZE)
    margin = 2 * PADDING + round(max(map(font.getlength, names)))
    side = cell * len(names)
    axis = Image.new("RGB", (margin, side), "white")
    for index, name in enumerate(names):
        ImageDraw.Draw(axis).text((margin / 2, (index + 0.5) * cell), name, "black", font, anchor="mm")

    image = Image.new("RGB", (max(margin + side, CAPTION_WIDTH), margin + side + CAPTION_HEIGHT), "white")
    image.paste(grid.resize((side, side), Image.Resampling.NEAREST), (margin, margin))
    image.paste(axis, (0, margin))
    image.paste(axis.rotate(90, expand=True), (margin, 0))
    draw = ImageDraw.Draw(image)
    draw.text((PADDING, margin + side + PADDING), CAPTION, "black", font)
    if shows_numbers:
        for row, column in np.argwhere(allowed):
            centre = (margin + (column + 0.5) * cell, margin + (row + 0.5) * cell)
            ink = "white" if strength[row, column] > DARK_STRENGTH else "black"
            draw.text(centre, f"{scores[row, column]:.1f}"[:5], ink, font, anchor="mm")
    return np.asarray(image), legend


def _can_draw(name: str) -> bool:
    return name.isascii() and name.isprintable() and len(name) <= MAX_NAME_LENGTH
