"""What a run writes while it trains: TensorBoard's events, checkpoints, and the best model so far."""

import time

import numpy as np

from kerascrf._system.run_folder import RunFolder
from kerascrf.evaluation.scores import Scores
from kerascrf.model.network import Network
from kerascrf.model.storage import save_model
from kerascrf.training.board import Board
from kerascrf.training.checkpoints import Checkpoints
from kerascrf.training.plan import Plan
from kerascrf.training.state import State

BEST_SECONDS = 30  # a better epoch becomes a model on disk no more often than this


class Records:
    """Those of a worker other than the chief, which writes nothing."""

    def steps(self, loss: float, tokens: int, norms: np.ndarray, rate: float) -> None: ...

    def speed(self, tokens_per_s: float) -> None: ...

    def epoch(self, scores: Scores, found: list[list[str]]) -> None: ...

    def checkpoint(self) -> None: ...

    def close(self) -> None: ...


class ChiefRecords(Records):
    def __init__(self, folder: RunFolder, checkpoints: Checkpoints, plan: Plan, network: Network, state: State) -> None:
        self.folder, self.checkpoints, self.plan, self.network, self.state = folder, checkpoints, plan, network, state
        self.board, self.progress = Board(folder.logs, plan.settings), state.progress
        self.checked = self.kept = time.perf_counter()
        self.began = self.checked - self.progress.seconds
        self.found: list[list[str]] = []  # on dev, by the best epoch, if that was this process's

    def steps(self, loss: float, tokens: int, norms: np.ndarray, rate: float) -> None:
        self.board.steps(self.progress.step, loss, tokens, norms, rate)
        if time.perf_counter() - self.checked >= self.plan.settings.checkpoint_seconds:
            self.checkpoint()

    def speed(self, tokens_per_s: float) -> None:
        self.progress.tokens_per_s = max(self.progress.tokens_per_s, tokens_per_s)
        self.board.speed(self.progress.step, tokens_per_s)

    def epoch(self, scores: Scores, found: list[list[str]]) -> None:
        self.board.epoch(self.progress.step, scores)
        self.checkpoint()
        if self.progress.best_epoch == self.progress.epochs:
            self.found = found
            if time.perf_counter() - self.kept > BEST_SECONDS:
                self._keep()

    def checkpoint(self) -> None:
        self.progress.seconds = time.perf_counter() - self.began
        self.checkpoints.save(self.progress.step, self.progress.epochs, *self.state.pack())
        self.checked = time.perf_counter()

    def close(self) -> None:
        if self.state.best:
            self._keep()
            self.board.best(self.progress.step, self.progress.best_f1)
        self.board.close()

    def _keep(self) -> None:
        """Save the best weights as a model, and show its transitions and mistakes."""
        network, step = self.network, self.progress.step
        with self.state.average.in_place(self.state.best):
            if network.vectors:
                network.vectors.project()
            save_model(network.model, self.folder.best_so_far)
            if self.plan.settings.head == "crf":
                self.board.transitions(step, network.decoder.transitions.numpy(), self.plan.tagset)
        if self.found:
            self.board.mistakes(step, self.plan.reference.corpus, self.found)
        self.kept = time.perf_counter()
