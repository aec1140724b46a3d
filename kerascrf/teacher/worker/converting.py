"""The task of saving a model whose weights are a pickle with safetensors."""

from pathlib import Path

from kerascrf._system.files import publish
from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.pretrained import load


def run(bars: Bars, name: str, folder: str) -> None:
    model = load(name, bars, pickled=True)
    with publish(Path(folder)) as draft:
        model.encoder.save_pretrained(draft)
        model.tokenizer.save_pretrained(draft)
