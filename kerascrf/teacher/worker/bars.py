"""The progress bars of a task, one after another."""

from typing import TextIO

from tqdm import tqdm


class Bars:
    def __init__(self, terminal: TextIO) -> None:
        self.terminal, self.bar = terminal, tqdm(disable=True)

    def begin(self, title: str, total: int, unit: str, done: int = 0) -> None:
        self.close()
        pause = 0.1 if self.terminal.isatty() else 30  # a log file keeps every redrawing
        style = {"unit": unit, "unit_scale": total >= 10_000, "mininterval": pause, "smoothing": 0.02}
        self.bar = tqdm(desc=title, total=total, initial=done, file=self.terminal, **style)

    def progress(self, done: int, remark: str = "") -> None:
        self.bar.set_postfix_str(remark, refresh=False)
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        self.bar.close()
