"""The teacher's network: a pretrained encoder under the same CRF as the student's."""

from collections.abc import Callable, Sequence
from itertools import pairwise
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
from kerascrf.teacher.worker import ProgressBars, pretrained
from kerascrf.teacher.worker.pieces import WordPieces, split_into_pieces
from kerascrf.teacher.worker.rows import EncoderRow, batch_rows, is_labelled, make_rows, token_indices
from kerascrf.text.packing import batch_by_length

LABELLING_BATCH_PIECES = 1024
DECODING_BATCH_TOKENS = 8192
KERNEL_INIT_STD = 0.02  # as BERT's own layers start


class Teacher:
    """A pretrained encoder with a CRF on top.

    Args:
        model: the encoder and its tokenizer.
        tagset: the CRF's states and constraints.
        space_all: as for `word_pieces`.
    """

    def __init__(self, model: pretrained.PretrainedModel, tagset: Tagset, space_all: bool = False) -> None:
        self.model = model
        self.tagset = tagset
        self.space_all = space_all
        self.crf = CRF(tagset.states, padded=False, scheme=tagset.inner_scheme, forbid=tagset.forbidden_states)
        self.crf.build((None, None, model.encoder.config.hidden_size))
        self.crf_weights = {weight.name: weight.value for weight in self.crf.weights}
        self.device = self.crf_weights["kernel"].device  # Keras takes a GPU if torch has one
        torch.nn.init.normal_(self.crf_weights["kernel"], std=KERNEL_INIT_STD)
        model.encoder.to(self.device)

    @classmethod
    def load(cls, folder: TeacherFolder, bars: ProgressBars) -> Self:
        """Load a fine-tuned teacher."""
        teacher = cls(pretrained.load(str(folder.path), bars), folder.tagset(), folder.space_all())
        stored = folder.crf_weights()
        teacher.crf.set_weights([stored[name] for name in teacher.crf_weights])
        return teacher

    def save(self, path: Path, **metadata: Any) -> None:
        """Write the teacher's folder, whole or not at all. `metadata` goes into its teacher.json."""
        with publish(path) as draft:
            folder = TeacherFolder(draft)
            self.model.save(draft)
            save_file({name: weight.detach().cpu() for name, weight in self.crf_weights.items()}, folder.crf_file)
            folder.write_metadata(self.tagset, space_all=self.space_all, **metadata)

    def split(self, sentences: Sequence[Sequence[str]]) -> WordPieces:
        """Split the tokens of these sentences into the encoder's word pieces."""
        return split_into_pieces(sentences, self.model.tokenizer, self.model.width, self.space_all)

    def loss(self, pieces: WordPieces, batch: list[EncoderRow], allowed: np.ndarray) -> torch.Tensor:
        """Compute the negative log-likelihood of the gold labels, summed over a batch.

        Args:
            pieces: the training text.
            batch: some of its rows.
            allowed: bool [tokens, states], the states that the gold labels leave possible, for the whole text.
        """
        lengths = np.concatenate([np.diff(row.bounds) for row in batch])
        indices, mask = _pad_sentences(lengths.cumsum() - lengths, lengths)
        is_context = ~is_labelled(batch)
        gold = allowed[token_indices(batch)] | is_context[:, None]  # a token of context may have any state
        chain = self._chain(self._emissions(pieces, batch), indices, mask)
        return -chain.partial_log_prob(gold[indices]).sum()

    @torch.no_grad()
    def label(
        self, pieces: WordPieces, on_batch: Callable[[int], None] = lambda _: None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score and decode a text.

        Args:
            pieces: the text.
            on_batch: is called with the number of tokens that each batch has labelled.

        Returns:
            The emissions, float32 [tokens, states], and the Viterbi states, int32 [tokens].
        """
        self.model.encoder.eval()
        bounds = pieces.sentence_bounds
        emissions = torch.empty(bounds[-1], len(self.tagset.states), device=self.device)
        for batch in batch_rows(list(make_rows(pieces, self.model.width)), LABELLING_BATCH_PIECES):
            labelled = np.flatnonzero(is_labelled(batch))
            emissions[token_indices(batch)[labelled]] = self._emissions(pieces, batch)[labelled]
            on_batch(len(labelled))

        states = np.empty(len(emissions), np.int32)
        lengths = np.diff(bounds)
        for members in batch_by_length(lengths, DECODING_BATCH_TOKENS):
            indices, mask = _pad_sentences(bounds[members], lengths[members])
            paths = self._chain(emissions, indices, mask).decode().cpu().numpy()
            states[indices[mask]] = paths[mask]
        return emissions.cpu().numpy(), states

    def _emissions(self, pieces: WordPieces, batch: list[EncoderRow]) -> torch.Tensor:
        """Score the tokens of a batch: [tokens, states], the rows end to end."""
        return self.crf(encode_tokens(self.model, pieces, batch)[None])[0]

    def _chain(self, emissions: torch.Tensor, indices: np.ndarray, mask: np.ndarray) -> LinearChain:
        """Build a chain with one sentence a row, since on torch each step along a row is a turn of a Python loop."""
        return self.crf.chain(emissions[torch.as_tensor(indices, device=self.device)], mask)


def encode_tokens(model: pretrained.PretrainedModel, pieces: WordPieces, batch: list[EncoderRow]) -> torch.Tensor:
    """Run the encoder on a batch, and mean-pool the hidden states of each token's pieces.

    Returns:
        [tokens, features], for all the tokens of these rows, end to end.
    """
    tokenizer = model.tokenizer
    sizes = np.array([row.size for row in batch])
    input_ids = np.full((len(batch), sizes.max()), tokenizer.pad_token_id)
    input_ids[:, 0] = tokenizer.cls_token_id
    is_piece = np.zeros(input_ids.shape, bool)
    for index, row in enumerate(batch):
        column = 1
        for first, end in pairwise(pieces.token_bounds[list(row.bounds)]):
            separator = column + end - first
            input_ids[index, column:separator] = pieces.ids[first:end]
            input_ids[index, separator] = tokenizer.sep_token_id
            is_piece[index, column:separator] = True
            column = separator + 1
    attention_mask = (np.arange(input_ids.shape[1]) < sizes[:, None]).astype(np.int64)

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=model.encoder.device)

    hidden = model.encoder(input_ids=tensor(input_ids), attention_mask=tensor(attention_mask))[0]
    hidden = hidden[tensor(is_piece)]  # [pieces, features]
    tokens = token_indices(batch)
    piece_counts = pieces.token_bounds[tokens + 1] - pieces.token_bounds[tokens]
    token_of_piece = np.repeat(np.arange(len(tokens)), piece_counts)
    sums = hidden.new_zeros(len(tokens), hidden.shape[1]).index_add(0, tensor(token_of_piece), hidden)
    return sums / tensor(piece_counts)[:, None]


def fill_cache(folder: Path, shards: dict[Path, list[list[str]]], bars: ProgressBars) -> None:
    """Label text with the teacher in `folder`. `shards` holds the sentences for each file of the cache to write."""
    stored = TeacherFolder(folder)
    teacher = Teacher.load(stored, bars)
    stored.cache.mkdir(exist_ok=True)
    done = 0

    def show_progress(tokens: int) -> None:
        nonlocal done
        done += tokens
        bars.progress(done)

    token_count = sum(len(tokens) for sentences in shards.values() for tokens in sentences)
    bars.begin("The teacher labels", token_count, "token")
    for path, sentences in shards.items():
        emissions, states = teacher.label(teacher.split(sentences), show_progress)
        with publish(path) as draft:
            np.savez(draft, emissions=emissions, states=states)


def _pad_sentences(firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the token indices and the mask, both [sentences, tokens], of sentences that start at `firsts`."""
    position = np.arange(lengths.max())
    mask = position < lengths[:, None]
    return np.where(mask, firsts[:, None] + position, 0), mask
