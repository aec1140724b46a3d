import random

import pytest

from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset

NAMES = {"PER": ["Ada", "Alan Turing", "Grace"], "LOC": ["Oslo", "New York", "Lima"]}
WORDS = ["the", "saw", "left", "in", "and", "."]


class Listener:
    """Stands in for the progress bars when a task runs in the test's own process."""

    def __init__(self):
        self.bars, self.done = [], []

    def begin(self, title, total, unit, done=0):
        self.bars.append(total)

    def progress(self, done, remark=""):
        self.done.append(done)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """torch's threads spin while they wait, which is slow beside other tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture
def bars():
    return Listener()


@pytest.fixture(scope="session")
def corpus():
    rng, pairs = random.Random(0), []
    for _ in range(60):
        tokens, labels = [], []
        for kind in rng.choices(list(NAMES), k=2):
            name = rng.choice(NAMES[kind]).split()
            tokens += [*name, rng.choice(WORDS)]
            labels += [f"B-{kind}", *[f"I-{kind}"] * (len(name) - 1), "O"]
        pairs.append((tokens, labels))
    longer_than_a_window = tuple([x for pair in pairs[:12] for x in pair[side]] for side in (0, 1))
    partly_labelled = (["Ada", "left", "New", "York"], ["B-PER", "O", "?", "?"])
    return read([*pairs, longer_than_a_window, partly_labelled])


@pytest.fixture(scope="session")
def tagset(corpus):
    return learn_tagset(corpus)


@pytest.fixture
def model(tiny, bars):
    from kerascrf.teacher.worker.pretrained import load

    return load(str(tiny), bars)
