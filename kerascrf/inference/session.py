"""Loading a tagger's ONNX file, checking it, and running it on ONNX Runtime.

ONNX Runtime runs every node of a model, whichever outputs are fetched. So the graph is cut, at the tensors of `cuts`,
into stages that are models of their own, so that a call runs only those that it needs:

- `features`: from the tokens to the input of the first recurrent layer and of any linear tagger.
- `emissions`: from those to each sentence's own scores.
- `emissions_and_intents`: the same, with each sentence's logits for the intents.
- `context`: from those of whole passages to the emissions in their document context.
- `pins`: from the emissions to those with pins.
- `tags`: from the emissions to the tags. It skips the confidences, which are half the time of one sentence.
- `all`: from the emissions to all outputs by token.
- `intent`: from the sentences' logits to the intent of each passage.

A file that cannot be cut there, because it is older or another tool has rewritten its graph, runs whole.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from google.protobuf.message import DecodeError

from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError
from kerascrf.inference import cuts
from kerascrf.inference.integrity import is_damaged
from kerascrf.inference.metadata import CHECKSUMS, NEIGHBOURS, check_version, from_strings
from kerascrf.inference.onnx_graph import CannotExtract, Extractor, ModelProto, SerialisedModel, metadata_strings

INPUTS = ("tokens", "lengths")
OUTPUTS = ("tags", "confidence", "span_confidence")
INTENT_OUTPUTS = tuple(cuts.INTENT_OUTPUTS)

WHOLE = "whole"  # the only stage of a file that is not cut
# For these ONNX Runtime plans its memory, which saves a sixth of their time on one sentence. It keeps a plan for each
# shape that it has seen, and the network's input has too many shapes, with its axis of characters.
DECODING_STAGES = ("tags", "all")
LOG_FATAL_ONLY = 4
# The export has done the work of these, and they would double the time that a stage takes to load. Constant folding
# stays, since it widens the weights of a quantized file once and for all.
NEEDLESS_OPTIMIZERS = (
    "CommonSubexpressionElimination",
    "ConstantSharing",
    "Level1_RuleBasedTransformer",
    "ReshapeFusion",
    "TransposeOptimizer",
)

Arrays = dict[str, np.ndarray]


class Session:
    """A tagger's ONNX file, ready to run. No input may have an empty axis.

    Args:
        path: the file.
        content: its bytes, if they have been read already.

    Attributes:
        metadata: what the file says about itself.
        is_cut: whether the file runs in stages. If not, only `run_whole` can be called.
        has_word_features: whether it does, and a token's features depend on that token alone, so that they may be
            computed once for each distinct word.
        has_context: whether it does, and has a stage for document context.

    Raises:
        KerasCRFError: the file is damaged, is somebody else's model, or has a newer format.
    """

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        try:
            strings, parts = _read_stages(path, path.read_bytes() if content is None else content)
        except KerasCRFError:
            raise
        except (DecodeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise _damaged(path) from error
        self.is_cut = WHOLE not in parts
        # A file whose first stage fails is damaged, whatever its metadata says. A later one may be of a newer format.
        first = "features" if self.is_cut else WHOLE
        self._stages = {first: _Stage(parts.pop(first), path)}
        self.metadata = _checked_metadata(strings, path)
        self._stages |= {name: _Stage(part, path, name in DECODING_STAGES) for name, part in parts.items()}
        self.has_word_features = self.is_cut and self.metadata.get(NEIGHBOURS) == 0
        self.has_context = "context" in self._stages

    def run_whole(self, outputs: Sequence[str], tokens: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
        """Compute some outputs of a file that is not cut, from `tokens` [batch, tokens, chars] and `lengths`."""
        return list(self._stages[WHOLE].run({"tokens": tokens, "lengths": lengths}, outputs).values())

    def features(self, tokens: np.ndarray, mask: np.ndarray) -> Arrays:
        """Compute `cuts.FEATURES` and any `cuts.WORDS`, from `tokens` [batch, tokens, chars] and their `mask`."""
        return self._stages["features"].run({"tokens": tokens, cuts.TOKENS: tokens, cuts.MASK: mask})

    def emissions(self, features: np.ndarray, mask: np.ndarray, with_intents: bool = False) -> Arrays:
        """Compute `cuts.EMISSIONS` [batch, tokens, states], and if asked `cuts.INTENT_LOGITS` [batch, intents]."""
        stage = self._stages["emissions_and_intents" if with_intents else "emissions"]
        return stage.run({cuts.FEATURES: features, cuts.MASK: mask})

    def in_context(self, emissions: np.ndarray, words: np.ndarray, passages: np.ndarray) -> np.ndarray:
        """Correct the `emissions` [tokens, states] of whole passages, given each token's word and passage."""
        inputs = {cuts.EMISSIONS: emissions[None], cuts.WORDS: words[None], cuts.PASSAGES: passages[None]}
        return self._stages["context"].run(inputs)[cuts.IN_CONTEXT][0]

    def decode(
        self, outputs: Sequence[str], emissions: np.ndarray, mask: np.ndarray, pins: np.ndarray | None = None
    ) -> Arrays:
        """Run the CRF on `emissions` [batch, tokens, states], around any `pins` [batch, tokens].

        A masked place ends a sentence, so a row may hold several.

        Returns:
            `outputs` by name, which are of `cuts.OUTPUTS`.
        """
        if pins is not None:
            inputs = {cuts.EMISSIONS: emissions, cuts.IN_CONTEXT: emissions, cuts.PINS: pins}
            emissions = self._stages["pins"].run(inputs)[cuts.PINNED]
        stage = self._stages["tags" if tuple(outputs) == ("tags",) else "all"]
        found = stage.run({cuts.PINNED: emissions, cuts.MASK: mask}, [cuts.OUTPUTS[name] for name in outputs])
        return dict(zip(outputs, found.values(), strict=True))

    def intents(self, logits: np.ndarray, passages: np.ndarray) -> list[np.ndarray]:
        """Compute `INTENT_OUTPUTS` by passage, from `logits` [sentences, intents] and each one's passage, from 0."""
        return list(self._stages["intent"].run({cuts.INTENT_LOGITS: logits, cuts.ROWS: passages}).values())


class _Part(NamedTuple):
    """The part of a file that is one stage."""

    model: SerialisedModel
    inputs: Sequence[str]
    outputs: Sequence[str]


class _Stage:
    """One stage, loaded into ONNX Runtime."""

    def __init__(self, part: _Part, path: Path, plans_memory: bool = False) -> None:
        self._inputs, self._outputs, self._path = part.inputs, part.outputs, path
        try:
            self._session = _inference_session(part.model, plans_memory)
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise _damaged(path) from error

    def run(self, available: Mapping[str, np.ndarray], outputs: Sequence[str] = ()) -> Arrays:
        """Compute `outputs`, or else all that the stage has, from those of the `available` arrays that it takes."""
        outputs = outputs or self._outputs
        inputs = {name: available[name] for name in self._inputs}
        try:
            return dict(zip(outputs, self._session.run(outputs, inputs), strict=True))
        except Exception as error:  # no input makes a sound model fail
            raise _damaged(self._path) from error


def _inference_session(model: SerialisedModel, plans_memory: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # whole batches side by side are faster than one batch shared
    options.enable_mem_pattern = plans_memory
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = LOG_FATAL_ONLY
    if model.external_data:
        locations, buffers = list(model.external_data), list(model.external_data.values())
        options.add_external_initializers_from_files_in_memory(locations, buffers, list(map(len, buffers)))
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model.content, options, providers, disabled_optimizers=NEEDLESS_OPTIMIZERS)


def _read_stages(path: Path, content: bytes) -> tuple[dict[str, str], dict[str, _Part]]:
    """Check the content of a file, and return its metadata and its stages."""
    model = ModelProto.FromString(content)
    if is_damaged(model, content):
        remedy = "Copy or export it again."
        if CHECKSUMS in metadata_strings(model):
            remedy += f" If it was changed on purpose, remove the entry {CHECKSUMS!r} from its metadata."
        raise KerasCRFError(printable(f"{path} is damaged: its checksum fails. {remedy}"))
    extractor = Extractor(model)
    stage_ends = _stage_ends({value.name for value in model.graph.value_info})
    try:
        stages = {name: _Part(extractor.extract(*ends), *ends) for name, ends in stage_ends.items()}
    except CannotExtract:
        stages = {WHOLE: _Part(SerialisedModel(content, {}), INPUTS, OUTPUTS)}
    return metadata_strings(model), stages


def _stage_ends(named: set[str]) -> dict[str, tuple[list[str], list[str]]]:
    """Give the inputs and the outputs of each stage of a graph that has these named tensors."""
    has_context, has_intents = cuts.IN_CONTEXT in named, cuts.INTENT_LOGITS in named
    tokens = cuts.TOKENS if cuts.TOKENS in named else "tokens"
    ends = {
        "features": ([tokens, cuts.MASK], [cuts.FEATURES]),
        "emissions": ([cuts.FEATURES, cuts.MASK], [cuts.EMISSIONS]),
        "pins": ([cuts.IN_CONTEXT if has_context else cuts.EMISSIONS, cuts.PINS], [cuts.PINNED]),
        "tags": ([cuts.PINNED, cuts.MASK], [cuts.OUTPUTS["tags"]]),
        "all": ([cuts.PINNED, cuts.MASK], list(cuts.OUTPUTS.values())),
    }
    if has_context:
        ends["features"][1].append(cuts.WORDS)
        ends["context"] = [cuts.EMISSIONS, cuts.WORDS, cuts.PASSAGES], [cuts.IN_CONTEXT]
    if has_intents:
        ends["emissions_and_intents"] = [cuts.FEATURES, cuts.MASK], [cuts.EMISSIONS, cuts.INTENT_LOGITS]
        ends["intent"] = [cuts.INTENT_LOGITS, cuts.ROWS], list(cuts.INTENT_OUTPUTS.values())
    return ends


def _checked_metadata(strings: dict[str, str], path: Path) -> dict[str, Any]:
    """Parse a file's metadata, and refuse it unless it is that of a tagger in a format that we read."""
    version = strings.get("format_version", "")  # first, since a newer file may hold anything else
    check_version(strings | {"format_version": int(version)} if version.isdecimal() else {}, path)
    with suppress(KeyError, TypeError, ValueError, re.error):
        metadata = from_strings(strings)
        if _is_valid(metadata):
            return metadata
    raise _damaged(path)


def _is_valid(metadata: dict[str, Any]) -> bool:
    names = [metadata["task"], metadata["scheme"], metadata["token_pattern"], *metadata["labels"]]
    names += [*metadata.get("states", ()), *metadata.get("intents", ())]
    limits = [metadata["max_chars"], metadata["max_tokens"]]
    patterns = [value for key, value in metadata.items() if key.endswith("_pattern")]
    return (
        all(isinstance(name, str) and name for name in names)
        and all(isinstance(limit, int) and limit > 0 for limit in limits)
        and all(map(re.compile, patterns))
    )


def _damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is damaged, or is no ONNX model. Copy or export it again."))
