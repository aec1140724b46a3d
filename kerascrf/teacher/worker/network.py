"""The teacher: a pretrained encoder under the same CRF as the student's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save_file

from kerascrf._system.files import publish
from kerascrf.crf import LinearChain
from kerascrf.data.tagset import Tagset
from kerascrf.layers import CRF
from kerascrf.teacher.folder import TeacherFolder
from kerascrf.teacher.worker import pretrained
from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.encoding import encode, owned, token_numbers
from kerascrf.teacher.worker.pieces import Text, split
from kerascrf.teacher.worker.rows import Row, batches, rows
from kerascrf.text.packing import by_length

LABELLING_BATCH = 1024  # pieces
DECODING_BATCH = 8192  # tokens


class Teacher:
    def __init__(self, model: pretrained.Pretrained, tagset: Tagset, space_all: bool = False) -> None:
        self.model, self.tagset, self.space_all = model, tagset, space_all
        self.crf = CRF(tagset.states, padded=False, scheme=tagset.inner_scheme, forbid=tagset.forbidden_states)
        self.crf.build((None, None, model.encoder.config.hidden_size))
        self.head = {weight.name: weight.value for weight in self.crf.weights}
        self.device = self.head["kernel"].device  # Keras takes a GPU if torch has one
        torch.nn.init.normal_(self.head["kernel"], std=0.02)
        model.encoder.to(self.device)

    @classmethod
    def load(cls, folder: TeacherFolder, bars: Bars) -> Self:
        teacher = cls(pretrained.load(str(folder.path), bars), folder.tagset(), folder.space_all())
        weights = folder.crf_weights()
        teacher.crf.set_weights([weights[name] for name in teacher.head])
        return teacher

    def save(self, path: Path, **facts: Any) -> None:
        with publish(path) as draft:
            self.model.encoder.save_pretrained(draft)
            self.model.tokenizer.save_pretrained(draft)
            save_file({name: x.detach().cpu() for name, x in self.head.items()}, TeacherFolder(draft).crf)
            TeacherFolder(draft).describe(self.tagset, space_all=self.space_all, **facts)

    def split(self, sentences: Sequence[Sequence[str]]) -> Text:
        return split(sentences, self.model.tokenizer, self.model.width, self.space_all)

    def loss(self, text: Text, batch: list[Row], allowed: np.ndarray) -> torch.Tensor:
        """The negative log-likelihood of the labels that bool [tokens, states] allows, summed over the batch."""
        places, mask = _padded(np.concatenate([np.diff(row.cuts) for row in batch]))
        gold = allowed[token_numbers(batch)] | ~owned(batch)[:, None]
        return -self._chain(self._emissions(text, batch), places, mask).partial_log_prob(gold[places]).sum()

    @torch.no_grad()
    def label(self, text: Text, advance: Callable[[int], None] = lambda _: None) -> tuple[np.ndarray, np.ndarray]:
        """The emissions [tokens, states] and the Viterbi states [tokens]. `advance` hears of each batch's tokens."""
        self.model.encoder.eval()
        emissions = torch.empty(text.bounds[-1], len(self.tagset.states), device=self.device)
        for batch in batches(list(rows(text, self.model.width)), LABELLING_BATCH):
            own = owned(batch)
            emissions[token_numbers(batch)[own]] = self._emissions(text, batch)[np.flatnonzero(own)]
            advance(int(own.sum()))
        states, lengths = np.empty(len(emissions), np.int32), np.diff(text.bounds)
        for members in by_length(lengths, DECODING_BATCH):
            places, mask = _padded(lengths[members], text.bounds[members])
            states[places[mask]] = self._chain(emissions, places, mask).decode().cpu().numpy()[mask]
        return emissions.cpu().numpy(), states

    def _emissions(self, text: Text, batch: list[Row]) -> torch.Tensor:
        return self.crf(encode(self.model, text, batch)[None])[0]

    def _chain(self, emissions: torch.Tensor, places: np.ndarray, mask: np.ndarray) -> LinearChain:
        """One sentence a row, since on torch every step along a row costs a turn of a Python loop."""
        return self.crf.chain(emissions[torch.as_tensor(places, device=self.device)], mask)


def _padded(lengths: np.ndarray, firsts: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The token numbers [sentences, tokens] and the mask of sentences that by default stand end to end."""
    firsts = lengths.cumsum() - lengths if firsts is None else firsts
    position = np.arange(lengths.max())
    mask = position < lengths[:, None]
    return np.where(mask, firsts[:, None] + position, 0), mask
