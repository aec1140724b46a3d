"""The teacher's network: a pretrained encoder, with or without a BiLSTM, under the same CRF as the student's."""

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
from kerascrf.teacher.worker.bilstm import BiLSTM
from kerascrf.teacher.worker.pieces import WordPieces, split_into_pieces
from kerascrf.teacher.worker.precision import suits_bfloat16
from kerascrf.teacher.worker.rows import EncoderRow, batch_rows, is_labelled, make_rows, sentence_lengths, token_indices
from kerascrf.text.packing import batch_by_length, padded_indices

LABELLING_BATCH_PIECES = 1024
DECODING_BATCH_TOKENS = 8192
KERNEL_INIT_STD = 0.02  # as BERT's own layers start


class Teacher:
    """A pretrained encoder with a CRF on top.

    Args:
        model: the encoder and its tokenizer.
        tagset: the CRF's states and constraints.
        space_all: as for `word_pieces`.
        bilstm: stands between the two, if the encoder was not fine-tuned.
    """

    def __init__(
        self, model: pretrained.PretrainedModel, tagset: Tagset, space_all: bool = False, bilstm: BiLSTM | None = None
    ) -> None:
        self.model = model
        self.tagset = tagset
        self.space_all = space_all
        self.bilstm = bilstm
        self.crf = CRF(tagset.states, padded=False, scheme=tagset.inner_scheme, forbid=tagset.forbidden_states)
        self.crf.build((None, None, bilstm.width if bilstm else model.encoder.config.hidden_size))
        self.crf_weights = {weight.name: weight.value for weight in self.crf.weights}
        self.device = self.crf_weights["kernel"].device  # Keras takes a GPU if torch has one
        torch.nn.init.normal_(self.crf_weights["kernel"], std=KERNEL_INIT_STD)
        self._modules = torch.nn.ModuleList([model.encoder, bilstm] if bilstm else [model.encoder]).to(self.device)
        self._uses_bfloat16 = suits_bfloat16(model.encoder)

    @classmethod
    def load(cls, folder: TeacherFolder, bars: ProgressBars) -> Self:
        """Load a trained teacher."""
        model = pretrained.load(str(folder.path), bars)
        bilstm = None
        if units := folder.bilstm_units():
            bilstm = BiLSTM(model.encoder.config.hidden_size, units)
            bilstm.load_state_dict({name: torch.tensor(value) for name, value in folder.bilstm_weights().items()})
        teacher = cls(model, folder.tagset(), folder.space_all(), bilstm)
        stored = folder.crf_weights()
        teacher.crf.set_weights([stored[name] for name in teacher.crf_weights])
        return teacher

    def save(self, path: Path, **metadata: Any) -> None:
        """Write the teacher's folder, whole or not at all. `metadata` goes into its teacher.json."""
        with publish(path) as draft:
            folder = TeacherFolder(draft)
            self.model.save(draft)
            save_file({name: weight.detach().cpu() for name, weight in self.crf_weights.items()}, folder.crf_file)
            if self.bilstm:
                save_file(self.bilstm.state_dict(), folder.bilstm_file)
                metadata["bilstm_units"] = self.bilstm.units
            folder.write_metadata(self.tagset, space_all=self.space_all, **metadata)

    def split(self, sentences: Sequence[Sequence[str]]) -> WordPieces:
        """Split the tokens of these sentences into the encoder's word pieces."""
        return split_into_pieces(sentences, self.model.tokenizer, self.model.width, self.space_all)

    def encode(self, pieces: WordPieces, batch: list[EncoderRow]) -> torch.Tensor:
        """Compute the encoder's features for a batch: float32 [tokens, features], the rows end to end."""
        with torch.autocast("cpu", torch.bfloat16, enabled=self._uses_bfloat16):
            return encode_tokens(self.model, pieces, batch, all_layers=self.bilstm is not None)

    def loss(self, features: torch.Tensor, lengths: np.ndarray, gold: np.ndarray) -> torch.Tensor:
        """Compute the negative log-likelihood of the gold labels, summed over some sentences.

        Args:
            features: [tokens, features], from `encode`, the sentences end to end.
            lengths: int [sentences].
            gold: bool [tokens, states], the states that the labels leave possible.
        """
        indices, mask = padded_indices(lengths.cumsum() - lengths, lengths)
        chain = self._chain(self._emissions(features, lengths), indices, mask)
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
        self._modules.eval()
        bounds = pieces.sentence_bounds
        emissions = torch.empty(bounds[-1], len(self.tagset.states), device=self.device)
        for batch in batch_rows(list(make_rows(pieces, self.model.width)), LABELLING_BATCH_PIECES):
            labelled = np.flatnonzero(is_labelled(batch))
            found = self._emissions(self.encode(pieces, batch), sentence_lengths(batch))
            emissions[token_indices(batch)[labelled]] = found[labelled]
            on_batch(len(labelled))

        states = np.empty(len(emissions), np.int32)
        lengths = np.diff(bounds)
        for members in batch_by_length(lengths, DECODING_BATCH_TOKENS):
            indices, mask = padded_indices(bounds[members], lengths[members])
            paths = self._chain(emissions, indices, mask).decode().cpu().numpy()
            states[indices[mask]] = paths[mask]
        return emissions.cpu().numpy(), states

    def _emissions(self, features: torch.Tensor, lengths: np.ndarray) -> torch.Tensor:
        """Score sentences of these lengths, which lie end to end: [tokens, features] to [tokens, states]."""
        hidden = self.bilstm(features, lengths) if self.bilstm else features
        return self.crf(hidden[None])[0]

    def _chain(self, emissions: torch.Tensor, indices: np.ndarray, mask: np.ndarray) -> LinearChain:
        """Build a chain with one sentence a row, since on torch each step along a row is a turn of a Python loop."""
        return self.crf.chain(emissions[torch.as_tensor(indices, device=self.device)], mask)


def encode_tokens(
    model: pretrained.PretrainedModel, pieces: WordPieces, batch: list[EncoderRow], all_layers: bool = False
) -> torch.Tensor:
    """Run the encoder on a batch, and mean-pool the hidden states of each token's pieces.

    Args:
        model: the encoder.
        pieces: the text.
        batch: some of its rows.
        all_layers: whether to average the embeddings and every layer, or take the last. No one layer of a frozen
            encoder holds all that the labels depend on.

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

    output = model.encoder(
        input_ids=tensor(input_ids), attention_mask=tensor(attention_mask), output_hidden_states=all_layers
    )
    layers = output.hidden_states if all_layers else [output[0]]
    hidden = torch.stack([layer[tensor(is_piece)].float() for layer in layers]).mean(0)  # [pieces, features]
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
