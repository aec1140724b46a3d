"""The task of finding out whether a model can teach."""

from kerascrf.teacher.worker.parent import Parent
from kerascrf.teacher.worker.pretrained import load


def run(parent: Parent, name: str) -> None:
    load(name, parent)
