"""The task of finding out whether a model can teach."""

from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.pretrained import load


def run(bars: Bars, name: str) -> None:
    load(name, bars)
