"""Every setting of a run. The flags, config.toml and the settings page of the docs all come from here."""

import difflib
import re
import sys
import tomllib
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, asdict, dataclass, field, fields, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w

from kerascrf._system.files import expanded
from kerascrf._system.terminal import printable, quote
from kerascrf.data.datasets import DATASETS
from kerascrf.data.options import ReadOptions
from kerascrf.errors import KerasCRFError
from kerascrf.text.alphabet import Folding
from kerascrf.text.named_vectors import is_vector_name

SPLITS = ("train", "dev", "test")
BIGRAMS = ("left", "right")
LINEAR_AFFIXES = ("linear_prefix2", "linear_prefix4", "linear_suffix2", "linear_suffix4")
LINEAR_FEATURES = ("linear_word", "linear_shape", *LINEAR_AFFIXES)  # the linear tagger's; the rest are the network's
FEATURES = ("word", "shape", "prefix", "suffix", *LINEAR_FEATURES, *BIGRAMS)
INPUT_FORMS = ("raw", "spaced", "column", "json", "labelled")
MAX_CHARS = 64

PATH_SETTINGS = (*SPLITS, "vectors", "init_from", "teacher", "unlabeled", "rules")
DEVICE_SETTINGS = ("strategy", "workers")
READING_SETTINGS = tuple(option.name for option in fields(ReadOptions))
# What a model's weights and lookup tables are made for, so that a warm start cannot change it.
NETWORK_SETTINGS = (
    *("features", "feature_dim", "max_chars", "char_dim", "char_filters", "vectors"),
    *("cell", "units", "layers", "bidirectional", "head", "split_characters", "normalize_text", "fold_digits"),
)
# A run folder of an earlier format that does not name one of these settings was trained under this value.
FORMAT_1_SETTINGS = {
    "normalize_text": False,
    "fit_tokenizer": False,
    "fold_digits": True,
    "min_count": 1,
    "inherit_split": False,
    "case_augmentation": 0.0,
    "punctuation_augmentation": 0.0,
    "document_context": False,
    "intent_column": "none",
    "refit": False,
    "keep_best_epoch": True,
    "rehearse": False,
    "language_model": 0.0,
}

COMMON_GROUP = "What most runs need"
READING_GROUP = "Reading an ambiguous file"
_BOUND_NAMES = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", tuple: "a list"}


def _setting(
    group: str, default: Any, help: str, *, auto: str = "", choices: Sequence[str] = (), **bounds: float
) -> Any:
    """Declare a field of `Settings`.

    Args:
        group: the heading under which `--help` and the docs list it.
        default: its default, or None if the run chooses one from the corpus.
        help: what it means.
        auto: where the default is None, what the run chooses. training/defaults.py holds the rule itself.
        choices: the values that it, or each of its items, may have.
        bounds: the limits of a number: ge, gt, le or lt.
    """
    metadata = {"group": group, "help": help, "auto": auto, "choices": choices, "bounds": bounds}
    return field(default=default, metadata=metadata)


_common = partial(_setting, COMMON_GROUP)
_data = partial(_setting, "Data and text")
_transfer = partial(_setting, "Learning from other models")
_network = partial(_setting, "The network")
_optimiser = partial(_setting, "Optimisation")
_regulariser = partial(_setting, "Regularisation and augmentation")
_devices = partial(_setting, "Devices and checkpoints")


@dataclass(frozen=True)
class Settings(ReadOptions):
    """The validated settings of a run, as docs/settings.md lists them.

    None, or "auto", leaves a value to the run, which chooses it from the corpus and writes it in config.toml.

    Raises:
        KerasCRFError: if a value has the wrong type or is out of range, or if two settings contradict each other.
    """

    train: tuple[str, ...] = _common((), "the training file or files; without one, the demo corpus")
    dev: str = _common("", "the file that scores each epoch; without one, a tenth of the training file")
    test: str = _common("", "a file to score the exported model on")
    vectors: tuple[str, ...] = _common(
        (), "pretrained vectors: fasttext:LANGUAGE, spacy:PACKAGE, or files of GloVe, word2vec or fastText .vec"
    )
    epochs: int | None = _common(
        None,
        "passes over the corpus; if given, there is no early stopping",
        auto="fewer for a larger corpus, such as 37 for 500 sentences and 16 for 14,000",
        ge=1,
        le=10**6,
    )
    folds: int = _common(0, "cross-validate in so many folds, and then train on all; 0 for none", ge=0, le=20)
    seed: int = _common(0, "the seed of every random choice", ge=0, le=2**32 - 1)

    dataset: str = _data("", "a public corpus to download, in place of the files", choices=("", *DATASETS))
    refit: bool | None = _data(
        None,
        "without a dev file or a teacher, train a second time, on the held-out sentences too",
        auto="true up to 100,000 tokens",
    )
    split_characters: bool = _data(False, "train on the characters of Chinese words, to tag unsegmented text")
    forbid: tuple[str, ...] = _data((), "pairs of labels that never follow each other, each like 'B-PER B-LOC'")
    normalize_text: bool = _data(True, "read curly quotes, accents, soft hyphens and the like in one spelling")
    fit_tokenizer: bool = _data(True, "fit the splitting of raw text to the entities, and train on text so split")

    init_from: str = _transfer("", "an earlier run, from whose model training starts")
    inherit_split: bool = _transfer(True, "with init_from and no dev file, hold out nothing that was trained on before")
    rehearse: bool = _transfer(
        True, "with init_from, also train on text that the earlier model labels, to keep its types"
    )
    complete_labels: bool = _transfer(
        False, "with init_from, take every O for no entity, even if the file seems to leave an earlier type unlabelled"
    )
    inherited_rate: float | None = _transfer(
        None,
        "with init_from, the share of the learning rate for the weights that the earlier model had",
        auto="the new sentences' share of all; at least 0.3, or 0.03 if the types differ and the old data is gone",
        ge=0,
        le=1,
    )
    max_vectors: int = _transfer(
        210_000, "how many pretrained vectors are kept; a bigram's counts twice", ge=1, le=5 * 10**6
    )
    teacher: str = _transfer("", "a Hugging Face encoder to fine-tune and distil, or a run that has fine-tuned one")
    teacher_epochs: int | None = _transfer(
        None,
        "passes over the corpus that fine-tune the teacher's encoder",
        auto="enough for about 400 steps, from 3 to 30; on a CPU, a large corpus trains a BiLSTM on the frozen encoder",
        ge=1,
        le=1000,
    )
    augmented_copies: int | None = _transfer(
        None,
        "altered copies of the corpus that the teacher labels",
        auto="from 1 to 10, to make about 200,000 tokens with the unlabelled text",
        ge=0,
        le=100,
    )
    unlabeled: tuple[str, ...] = _transfer(
        (), "a file or files of text to learn from, which a teacher labels, or else the model itself"
    )
    unlabeled_input: str = _transfer("raw", "what those files hold, as for `kerascrf tag --input`", choices=INPUT_FORMS)

    features: tuple[str, ...] | None = _network(
        None,
        "what is looked up for each token; left and right are its bigrams, and the linear ones feed a linear tagger",
        auto="word; shape, unless the tokens are characters; prefix and suffix for words with plain labels, such as "
        "parts of speech; left and right where many tokens are single characters; without vectors or a teacher, "
        "all linear ones for up to 30,000 tokens, and linear_word and linear_shape for up to 100,000 characters",
        choices=FEATURES,
    )
    feature_dim: int = _network(64, "the width of a token's vector, to which each feature adds", ge=1, le=2048)
    max_vocabulary: int = _network(250_000, "how many of the most frequent features are kept", ge=1, le=10**7)
    min_count: int = _network(1, "how often a feature must occur in training to be kept in the model", ge=1)
    fold_digits: bool | None = _network(
        None, "look up a token with 0 for every digit", auto="true, unless the tokens are characters"
    )
    max_chars: int = _network(24, "how many characters of a token count", ge=1, le=MAX_CHARS)
    char_dim: int = _network(30, "the width of a character's embedding", ge=1, le=1024)
    char_filters: int | None = _network(
        None,
        "the filters of the character CNN; 0 for none",
        auto="as many as feature_dim, or 0 if every token is one character",
        ge=0,
        le=2048,
    )
    cell: str = _network("lstm", "the recurrent cell", choices=("lstm", "gru", "rnn"))
    units: int | None = _network(
        None,
        "the width of a recurrent layer, in each direction",
        auto="128 with vectors or a teacher, 80 for up to 30,000 tokens or 100,000 characters, "
        "and else 64, or 112 for more than 64 states",
        ge=1,
        le=4096,
    )
    layers: int = _network(1, "how many recurrent layers are stacked", ge=1, le=100)
    bidirectional: bool = _network(True, "read each sentence in both directions")
    head: str = _network("crf", "a CRF, or a softmax at each token", choices=("crf", "softmax"))
    document_context: bool = _network(True, "if the data has documents, let a word's mentions inform each other")

    batch_size: int | None = _optimiser(
        None,
        "sentences in a step, on average and over all replicas",
        auto="a fiftieth of the sentences, from 8 to 32, or fewer to stay within 1,536 tokens",
        ge=1,
    )
    learning_rate: float | None = _optimiser(
        None,
        "Adam's highest rate, which falls linearly to 0",
        auto="0.008, or 0.004 with vectors, a teacher or init_from, or 0.006 with vectors and 250 steps an epoch",
        gt=0,
    )
    keep_best_epoch: bool | None = _optimiser(
        None,
        "keep the epoch with the best dev score, and not the last",
        auto="true if patience is given, or if dev has 200 sentences and 500 entities, from documents of its own",
    )
    patience: int | None = _optimiser(
        None,
        "epochs without a better dev score before stopping; 0 never stops",
        auto="a third of the epochs and at least 3, or 0 with epochs, with self-training, or if the last is kept",
        ge=0,
    )
    weight_decay: float = _optimiser(0.05, "decay of the dense weights, as in AdamW", ge=0, le=10)
    clip_norm: float = _optimiser(5.0, "the largest norm of a step's gradient", gt=0)

    dropout: float | None = _regulariser(
        None,
        "dropout before and after each recurrent layer",
        auto="0.5, less 0.1 where 64 units get R-Drop, and less 0.1 for R-Drop with 250 steps an epoch",
        ge=0,
        lt=1,
    )
    word_dropout: float | None = _regulariser(
        None,
        "how often any word is taken for unknown",
        auto="0.35 for entities, 0.2 for plain labels and 0.1 for segmentation, or 0.5 with vectors or a teacher",
        ge=0,
        lt=1,
    )
    bigram_dropout: float | None = _regulariser(
        None,
        "how often any bigram is taken for unknown",
        auto="0.5 for entities, 0.2 for plain labels and 0.1 for segmentation, or 0.5 with vectors or a teacher",
        ge=0,
        lt=1,
    )
    rare_dropout: float = _regulariser(
        1.0, "with the value x, a feature seen n times is dropped with probability x / (x + n)", ge=0
    )
    swap_entities: float | None = _regulariser(
        None,
        "how often an entity is swapped for another of its type and length",
        auto="0.2 for entities, and else 0",
        ge=0,
        le=1,
    )
    case_augmentation: float | None = _regulariser(
        None,
        "the share of an epoch's sentences in lower case, capitals or title case",
        auto="0.33, or 0.1 for up to 30,000 tokens, or 0.2 with vectors or a teacher; 0 if the labels depend on case, "
        "or for characters",
        ge=0,
        le=1,
    )
    punctuation_augmentation: float | None = _regulariser(
        None,
        "the share of an epoch's sentences with a mark added, changed or dropped",
        auto="0.1 for entities, unless the labels depend on punctuation or forbid names O, and else 0",
        ge=0,
        le=1,
    )
    rules: tuple[str, ...] = _regulariser(
        (), "lists of names with their types, which are swapped into the training sentences"
    )
    consistency: bool | None = _regulariser(
        None,
        "R-Drop: take each step under two dropout masks, and make the two agree",
        auto="true with vectors or a teacher, or for 64 units on more than 30,000 tokens or 100,000 characters",
    )
    language_model: float | None = _regulariser(
        None,
        "the weight of an auxiliary loss, in which each direction predicts the next token's pretrained vector",
        auto="0.3 with vectors and one layer, unless there is a teacher or init_from, and else 0",
        ge=0,
        le=100,
    )

    strategy: str = _devices(
        "auto",
        "auto takes all GPUs, or the cluster in TF_CONFIG, or the CPU; multi-worker also reads Slurm's variables",
        choices=("auto", "mirrored", "multi-worker"),
    )
    workers: int = _devices(1, "how many replicas share each step on this machine's CPU", ge=1, le=256)
    mixed_precision: bool = _devices(False, "train the recurrent layers in bfloat16; the model stays in float32")
    checkpoint_seconds: float = _devices(60.0, "the time between checkpoints within an epoch", ge=0)

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _validate(setting, getattr(self, setting.name)))
        self._check_combinations()
        if self.features is not None:
            in_order = tuple(name for name in FEATURES if name in self.features)
            object.__setattr__(self, "features", in_order)

    def _check_combinations(self) -> None:
        if self.dataset and (self.train or self.dev or self.test):
            raise KerasCRFError("dataset brings its own files. Give either that, or train, dev and test.")
        if not self.train and (self.dev or self.test):
            raise KerasCRFError("dev or test is given without train. Name the training file too.")
        if (self.augmented_copies or self.teacher_epochs) and not self.teacher:
            raise KerasCRFError("augmented_copies and teacher_epochs need a teacher. Name one with --teacher.")
        if self.teacher and self.rules:
            raise KerasCRFError("A teacher's student does not learn from rules. Give them when you tag instead.")
        if self.folds and self.unlabeled:
            raise KerasCRFError(
                "Every fold would need its own labels for the unlabelled text. Leave out either folds or unlabeled."
            )
        if self.folds == 1:
            raise KerasCRFError("One fold leaves nothing to train on. Give folds from 2, such as 5, or 0 for none.")
        if self.teacher and self.folds:
            raise KerasCRFError("Every fold would need its own teacher. Leave out either folds or teacher.")
        if self.language_model and (not self.vectors or self.layers > 1):
            raise KerasCRFError("language_model needs vectors and a single layer. Give it as 0, or as auto.")
        if self.workers > 1 and self.strategy == "mirrored":
            raise KerasCRFError("mirrored chooses its own devices. Leave out either it or workers.")
        if self.features is not None:
            has_one_bigram = ("left" in self.features) != ("right" in self.features)
            if "word" not in self.features or has_one_bigram:
                raise KerasCRFError("features must hold word, and both or neither of left and right.")

    @property
    def self_trains(self) -> bool:
        """Whether the model labels the unlabelled text itself."""
        return bool(self.unlabeled) and not self.teacher

    @property
    def folding(self) -> Folding:
        """Which characters the model takes for the same."""
        return Folding(typography=self.normalize_text, digits=self.fold_digits is not False)

    def model_settings(self) -> dict[str, Any]:
        """Give the settings that shape the trained model, which must be the same on every worker and on resuming.

        Paths and the options for reading are left out, since files are compared by what they hold.
        """
        may_differ = {*DEVICE_SETTINGS, *PATH_SETTINGS, *READING_SETTINGS}
        may_differ |= {"checkpoint_seconds", "dataset", "unlabeled_input"}
        values = {name: value for name, value in asdict(self).items() if name not in may_differ}
        values["vectors"] = bool(self.vectors)
        values["init_from"] = bool(self.init_from)
        values["teacher"] = Path(self.teacher).name
        return values

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        """Give a copy in which `change` has been applied to every path."""
        return replace(self, **_map_paths(asdict(self), change))

    def to_toml(self, folder: Path | None = None) -> str:
        """Give the text of a config.toml. Paths within `folder` are written relative to it, so that it can move."""
        root = folder.resolve() if folder else None

        def shorten(path: Path) -> Path:
            return path.relative_to(root) if root and path.is_relative_to(root) else path

        values = {}
        for name, value in asdict(self.with_paths(shorten)).items():
            if name in PATH_SETTINGS and isinstance(value, tuple) and len(value) == 1:
                values[name] = value[0]
            elif value is not None:
                values[name] = value
        return tomli_w.dumps(values)


def gather_settings(
    config: str | PathLike[str] | None, given: Mapping[str, Any], base: Mapping[str, Any] | None = None
) -> Settings:
    """Combine the settings from all their sources, and validate them.

    Args:
        config: a TOML file of settings, if any.
        given: flags or keywords, which override the file.
        base: values that the file overrides.
    """
    values = dict(base or {})
    if config:
        values |= read_config(expanded(config))
    if "epochs" in given:  # explicit epochs turn off any stored early stopping
        values.pop("patience", None)
    values |= given
    for name in values:
        _check_name(name)
    return Settings(**values)


def stored_settings(config: Path) -> Settings:
    """Read the config.toml of a run folder of any format."""
    return gather_settings(config, {}, FORMAT_1_SETTINGS)


def read_config(path: Path) -> dict[str, Any]:
    """Read the values of a TOML file of settings, without validating them. Paths start from the file's folder."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise KerasCRFError(printable(f"{path} cannot be read as a UTF-8 TOML file of settings: {error}")) from None
    values = {name.replace("-", "_"): value for name, value in written.items()}
    return values | _map_paths(values, lambda relative: path.parent / expanded(relative))


def _map_paths(values: Mapping[str, Any], change: Callable[[Path], Path]) -> dict[str, Any]:
    """Give those of the settings that are paths, with `change` applied. Values of a wrong type are passed over."""
    changed: dict[str, Any] = {}
    for name in PATH_SETTINGS:
        value = values.get(name)
        if isinstance(value, list | tuple):
            changed[name] = [str(change(Path(item))) if _is_path(name, item) else item for item in value]
        elif value and _is_path(name, value):
            path = change(Path(value))
            is_hub_name = name == "teacher" and not Path(value).is_absolute() and not path.is_dir()
            if not is_hub_name:
                changed[name] = str(path)
    return changed


def _is_path(setting: str, value: Any) -> bool:
    """Tell a path from a value of a wrong type, and from a name of vectors such as fasttext:de."""
    return isinstance(value, str) and not (setting == "vectors" and is_vector_name(value))


def _check_name(name: str) -> None:
    """Refuse a name that is no setting, and suggest the nearest that is."""
    names = [setting.name for setting in fields(Settings)]
    if name not in names:
        nearest = nearest_name(name, [*names, "out", "config", "resume"])
        # A name matches itself only as out, config or resume, which are flags but no settings.
        advice = "It is an option of the command only." if nearest == name else f"Did you mean {nearest}?"
        raise KerasCRFError(f"There is no setting {quote(name)}. {advice}")


def nearest_name(name: str, names: Sequence[str]) -> str:
    """Find the one of `names` that a mistyped setting or flag most resembles. `lr` stands for the learning rate."""
    spelt_out = re.sub(r"^(-*)lr$", r"\1learning_rate", name.lower())
    return difflib.get_close_matches(spelt_out, names, n=1, cutoff=0)[0]


def _validate(setting: Field[Any], value: Any) -> Any:
    """Give a setting's value in the field's own type, or refuse it."""
    is_auto = value is None or (isinstance(value, str) and value == "auto")
    if is_auto and setting.default is None:
        return None
    kind = value_type(setting)
    if kind is not tuple:
        return _validate_scalar(setting, value, kind)
    if setting.name in PATH_SETTINGS and isinstance(value, str | PathLike):
        value = [value] if value else []
    if not isinstance(value, list | tuple):
        raise _invalid(setting, value)
    items = [
        " ".join(map(str, item)) if isinstance(item, list | tuple) else str(item) for item in value
    ]  # forbid takes pairs
    return tuple(_validate_scalar(setting, item, str) for item in items)


def _validate_scalar(setting: Field[Any], value: Any, kind: type) -> Any:
    """Check one value against its type, and the setting's bounds or choices. Choices may be in any case."""
    import msgspec  # here, since `--help` and `tag` validate no settings

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, PathLike):
        value = fspath(value)
    if kind is str and type(value) is int:  # a column may be given by its number
        value = str(value)

    bounds = dict(setting.metadata.get("bounds", {}))
    if kind is float and "lt" not in bounds:
        bounds.setdefault("le", sys.float_info.max)  # which refuses infinity
    schema: Any = Annotated[kind, msgspec.Meta(**bounds)]
    if choices := setting.metadata.get("choices"):
        by_lower_case = {choice.lower(): choice for choice in choices}
        value = by_lower_case.get(str(value).lower(), value)
        schema = Literal[tuple(choices)]
    try:
        return msgspec.convert(value, schema)
    except (msgspec.ValidationError, UnicodeError):
        raise _invalid(setting, value) from None


def _invalid(setting: Field[Any], value: Any) -> KerasCRFError:
    return KerasCRFError(f"{setting.name} must be {describe_values(setting)}, not {quote(value)}.")


def value_type(setting: Field[Any]) -> type:
    """Give the type of a setting's values, None aside: bool, int, float, str, or tuple for a list of strings."""
    kind = setting.type
    if isinstance(kind, types.UnionType):
        kind = typing.get_args(kind)[0]
    return typing.cast(type, typing.get_origin(kind) or kind)


def grouped_settings() -> dict[str, list[Field[Any]]]:
    """Give the settings under their headings, in the order of `train --help` and of the docs."""
    groups: dict[str, list[Field[Any]]] = {}
    for setting in fields(Settings):
        if setting.name not in READING_SETTINGS:
            groups.setdefault(setting.metadata["group"], []).append(setting)
    return groups | {READING_GROUP: list(fields(ReadOptions))}


def describe_default(setting: Field[Any]) -> str:
    """Say what a setting's default is, or how the run chooses it."""
    if setting.default is None:
        return str(setting.metadata["auto"])
    if setting.default in ("", ()):
        return "none"
    return str(setting.default).lower()


def describe_values(setting: Field[Any]) -> str:
    """Say which values a setting takes, as in "a number, at least 0 and below 1"."""
    kind = value_type(setting)
    if choices := setting.metadata.get("choices"):
        listed = ", ".join(filter(None, choices))
        return f"a list from {listed}" if kind is tuple else f"one of {listed}"
    bounds = setting.metadata.get("bounds", {})
    limits = " and ".join(f"{_BOUND_NAMES[name]} {bound:,}" for name, bound in bounds.items())
    return f"{_TYPE_NAMES[kind]}, {limits}" if limits else _TYPE_NAMES[kind]
