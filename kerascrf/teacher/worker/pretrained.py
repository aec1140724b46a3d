"""Loading a text encoder with transformers' own classes, and refusing anything else."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoModel, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from kerascrf._system.files import publish
from kerascrf._system.terminal import argument, first_line, quote
from kerascrf.errors import KerasCRFError
from kerascrf.teacher.worker import ProgressBars
from kerascrf.teacher.worker.fetching import CONFIG_FILES, EXAMPLE_MODELS, MODEL_FILES, PICKLE_FILES, fetch

MAX_WIDTH = 256  # pieces in a row at most; attention's share of the time grows with it
MIN_WIDTH = 16
_RESERVED_POSITIONS = 2  # RoBERTa's positions start at 2
# Through these a config could name a kernel to download, a quantiser's library, or a pickle as its weights.
IGNORED_SETTINGS = (
    "attn_implementation",
    "experts_implementation",
    "quantization_config",
    "transformers_weights",
    "auto_map",
)
_NEEDS_CODE = "needs code of its own, which is never run"


@dataclass(frozen=True)
class PretrainedModel:
    """A text encoder with its tokenizer, and the folder that they were loaded from."""

    path: Path
    encoder: Any
    tokenizer: Any
    width: int  # the most pieces in a row

    def save(self, folder: Path) -> None:
        """Write the encoder and the tokenizer as Hugging Face lays them out, with safetensors weights."""
        self.encoder.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def truncate(self, layers: int) -> None:
        """Drop all but the encoder's lowest layers, from its config too, so that it can be saved and loaded."""
        config = self.encoder.config
        for stack in layer_stacks(self.encoder):
            del stack[layers:]
        for name, value in config.to_dict().items():
            if isinstance(value, list) and len(value) == config.num_hidden_layers:  # such as each layer's window
                setattr(config, name, value[:layers])
        config.num_hidden_layers = layers


def layer_stacks(encoder: Any) -> list[torch.nn.ModuleList]:
    """Find the lists that hold a module for each layer, by any name. Most encoders have one, and ALBERT has none."""
    depth = getattr(encoder.config, "num_hidden_layers", 0)
    return [module for module in encoder.modules() if isinstance(module, torch.nn.ModuleList) and len(module) == depth]


class _UnfitModel(Exception):
    """What is wrong with a model, worded to follow its name."""


def load(name: str, bars: ProgressBars, pickled: bool = False) -> PretrainedModel:
    """Load a text encoder from a folder or the Hugging Face Hub.

    Args:
        name: the folder, or the model's name on the Hub.
        bars: show the progress of a download.
        pickled: whether the weights may be a pickle. Otherwise they must be safetensors.

    Raises:
        KerasCRFError: with the reason why the model cannot teach.
    """
    try:
        _load_config(fetch(name, CONFIG_FILES, bars))  # before gigabytes are fetched in vain
        path = fetch(name, MODEL_FILES + PICKLE_FILES if pickled else MODEL_FILES, bars)
        config, has_code = _load_config(path)
        safetensors = _has_safetensors(path)
        if not safetensors and not pickled:
            raise KerasCRFError(
                f"The teacher {quote(name, 200)} has no weights in the safetensors format, and training never loads "
                "a pickle. Convert it once, and then give --teacher converted-teacher: "
                f"python -m kerascrf.teacher.to_safetensors {argument(name)} converted-teacher"
            )
        encoder = _load_encoder(path, config, has_code, safetensors)
        tokenizer = _load_tokenizer(path, config)
        width = min(MAX_WIDTH, tokenizer.model_max_length)
        if hasattr(config, "max_position_embeddings"):
            width = min(width, config.max_position_embeddings - _RESERVED_POSITIONS)
        if width < MIN_WIDTH:
            raise _UnfitModel(f"reads only {width} pieces at a time")
        with torch.no_grad():  # some faults show only when the encoder runs
            encoder(input_ids=torch.tensor([[tokenizer.cls_token_id, tokenizer.sep_token_id] * 4]))
        return PretrainedModel(path, encoder, tokenizer, int(width))
    except KerasCRFError:
        raise
    except Exception as error:  # a damaged file can raise anything
        fault = str(error) if isinstance(error, _UnfitModel) else f"cannot be loaded ({first_line(error)})"
        raise KerasCRFError(
            f"The teacher {quote(name, 200)} {fault}. Name a text encoder of BERT's kind, {EXAMPLE_MODELS}."
        ) from error


def convert_to_safetensors(name: str, folder: Path, bars: ProgressBars) -> None:
    """Copy a model whose weights are a pickle into a new folder, with safetensors weights."""
    model = load(name, bars, pickled=True)
    with publish(folder) as draft:
        model.save(draft)


def _load_config(path: Path) -> tuple[Any, bool]:
    """Read the settings of a masked language model, and tell whether they name code of its own."""
    if not (path / "config.json").is_file():
        raise _UnfitModel("has no config.json, so it is no model for transformers")
    fields = json.loads((path / "config.json").read_bytes())
    kind = str(fields.get("model_type", "none given"))
    has_code = "auto_map" in fields
    if kind not in CONFIG_MAPPING:
        raise _UnfitModel(_NEEDS_CODE if has_code else f"is of a type that transformers does not know ({quote(kind)})")
    safe_fields = {key: value for key, value in fields.items() if not any(name in key for name in IGNORED_SETTINGS)}
    config = CONFIG_MAPPING[kind].from_dict(safe_fields)
    is_masked_lm = kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if getattr(config, "is_encoder_decoder", False):
        raise _UnfitModel(f"is an encoder-decoder ({kind})")
    if getattr(config, "is_decoder", False) or (kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not is_masked_lm):
        raise _UnfitModel(f"is a decoder ({kind}), which sees only the words to the left")
    if not is_masked_lm:
        raise _UnfitModel(f"is no text encoder ({kind})")
    return config, has_code


def _has_safetensors(path: Path) -> bool:
    index = path / "model.safetensors.index.json"
    files = set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else {"model.safetensors"}
    return all(file.endswith(".safetensors") and (path / file).is_file() for file in files)


def _load_encoder(path: Path, config: Any, has_code: bool, safetensors: bool) -> Any:
    try:
        encoder, report = AutoModel.from_pretrained(
            path,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            use_safetensors=safetensors,
            weights_only=True,
            local_files_only=True,
            output_loading_info=True,
        )
    except pickle.UnpicklingError:  # PyTorch's own message advises loading it unsafely
        raise _UnfitModel("has a pickle that is damaged or holds more than weights, and could run code") from None
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise _UnfitModel(
            _NEEDS_CODE if has_code else f"lacks {len(missing)} of its weights, first {quote(missing[0])}"
        )
    return encoder


def _load_tokenizer(path: Path, config: Any) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(path, config=config, trust_remote_code=False, local_files_only=True)
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):  # what transformers makes up when the files are missing
        raise _UnfitModel("has no tokenizer files")
    if len(tokenizer) > config.vocab_size:
        raise _UnfitModel(f"has a tokenizer of {len(tokenizer):,} pieces, but embeddings for {config.vocab_size:,}")
    if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
        raise _UnfitModel("has a tokenizer with no marks for the start, the end or the padding of a text")
    return tokenizer
