"""Trading precision for recall. Where dev's entities are unlike training's, a network finds too few of them."""

from collections.abc import Callable

import keras

from kerascrf.evaluation.scores import Scores

Tagging = tuple[Scores, list[list[str]]]
GAP = 0.05  # between precision and recall; within it, a gain on dev would be mostly luck
STEP, MOST_STEPS = 0.25, 12
PATIENCE = 2  # steps without a gain


def balance(bias: keras.Variable, outside: int, on_dev: Callable[[], Tagging], first: Tagging) -> Tagging:
    """Lower the score of state `outside` while precision is far above recall, and leave it where F1 was highest."""
    start = bias.numpy()
    best, best_bias, latest, stalled = first, start, first, 0
    for step in range(1, MOST_STEPS + 1):
        if latest[0].precision - latest[0].recall < GAP or stalled == PATIENCE:
            break
        lowered = start.copy()
        lowered[outside] -= STEP * step
        bias.assign(lowered)
        latest, stalled = on_dev(), stalled + 1
        if latest[0].f1 > best[0].f1:
            best, best_bias, stalled = latest, lowered, 0
    bias.assign(best_bias)
    return best
