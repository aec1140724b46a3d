"""Loading a text encoder with transformers' own classes, and refusing anything else."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoModel, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from kerascrf._system.terminal import argument, first_line, quote
from kerascrf.errors import KerasCRFError
from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.fetching import CONFIG, EVERYTHING, EXAMPLE, PICKLES, fetch

WIDTH = 256  # pieces in a row at most; attention's share of the time grows with it
MIN_WIDTH = 16
# Through these a config could name a kernel to download, a quantiser's library, or a pickle as its weights.
IGNORED = ("attn_implementation", "experts_implementation", "quantization_config", "transformers_weights", "auto_map")


@dataclass(frozen=True)
class Pretrained:
    path: Path
    encoder: Any
    tokenizer: Any
    width: int


class _Unfit(Exception):
    """What is wrong with a model, worded to follow its name."""


def load(name: str, bars: Bars, pickled: bool = False) -> Pretrained:
    """Load a model from a folder or the Hub. Its weights must be safetensors, unless `pickled` allows a pickle."""
    try:
        _config(fetch(name, CONFIG, bars))  # before gigabytes are fetched in vain
        path = fetch(name, EVERYTHING + PICKLES if pickled else EVERYTHING, bars)
        config, has_code = _config(path)
        safetensors = _has_safetensors(path)
        if not safetensors and not pickled:
            raise KerasCRFError(
                f"The teacher {quote(name, 200)} has no weights in the safetensors format, and training never loads "
                "a pickle. Convert it once, and then give --teacher converted-teacher: "
                f"python -m kerascrf.teacher.to_safetensors {argument(name)} converted-teacher"
            )
        encoder, tokenizer = _encoder(path, config, has_code, safetensors), _tokenizer(path, config)
        # RoBERTa's positions start at 2.
        width = min(WIDTH, tokenizer.model_max_length, getattr(config, "max_position_embeddings", WIDTH + 2) - 2)
        if width < MIN_WIDTH:
            raise _Unfit(f"reads only {width} pieces at a time")
        with torch.no_grad():
            encoder(input_ids=torch.tensor([[tokenizer.cls_token_id, tokenizer.sep_token_id] * 4]))
        return Pretrained(path, encoder, tokenizer, int(width))
    except KerasCRFError:
        raise
    except Exception as error:  # a damaged file can raise anything
        fault = str(error) if isinstance(error, _Unfit) else f"cannot be loaded ({first_line(error)})"
        raise KerasCRFError(
            f"The teacher {quote(name, 200)} {fault}. Name a text encoder of BERT's kind, {EXAMPLE}."
        ) from error


def _config(path: Path) -> tuple[Any, bool]:
    """The model's settings, and whether they name code of its own."""
    if not (path / "config.json").is_file():
        raise _Unfit("has no config.json, so it is no model for transformers")
    fields = json.loads((path / "config.json").read_bytes())
    kind, has_code = str(fields.get("model_type", "none given")), "auto_map" in fields
    if kind not in CONFIG_MAPPING:
        raise _own_code() if has_code else _Unfit(f"is of a type that transformers does not know ({quote(kind)})")
    config = CONFIG_MAPPING[kind].from_dict({k: v for k, v in fields.items() if not any(x in k for x in IGNORED)})
    masked = kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if getattr(config, "is_encoder_decoder", False):
        raise _Unfit(f"is an encoder-decoder ({kind})")
    if getattr(config, "is_decoder", False) or (kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not masked):
        raise _Unfit(f"is a decoder ({kind}), which sees only the words to the left")
    if not masked:
        raise _Unfit(f"is no text encoder ({kind})")
    return config, has_code


def _has_safetensors(path: Path) -> bool:
    index = path / "model.safetensors.index.json"
    files = set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else {"model.safetensors"}
    return all(file.endswith(".safetensors") and (path / file).is_file() for file in files)


def _encoder(path: Path, config: Any, has_code: bool, safetensors: bool) -> Any:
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
        raise _Unfit("has a pickle that is damaged or holds more than weights, and could run code") from None
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise _own_code() if has_code else _Unfit(f"lacks {len(missing)} of its weights, first {quote(missing[0])}")
    return encoder


def _tokenizer(path: Path, config: Any) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(path, config=config, trust_remote_code=False, local_files_only=True)
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):  # what transformers makes up when the files are missing
        raise _Unfit("has no tokenizer files")
    if len(tokenizer) > config.vocab_size:
        raise _Unfit(f"has a tokenizer of {len(tokenizer):,} pieces, but embeddings for {config.vocab_size:,}")
    if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
        raise _Unfit("has a tokenizer with no marks for the start, the end or the padding of a text")
    return tokenizer


def _own_code() -> _Unfit:
    return _Unfit("needs code of its own, which is never run")
