"""Every setting of a run. The flags, config.toml and the settings page of the docs all come from here."""

import difflib
import math
import re
import tomllib
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, asdict, dataclass, field, fields, replace
from numbers import Integral, Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import tomli_w

from kerascrf._system.files import expanded
from kerascrf._system.terminal import printable, quote
from kerascrf.data.datasets import DATASETS
from kerascrf.data.options import ReadOptions
from kerascrf.errors import KerasCRFError
from kerascrf.text.alphabet import Folding

SPLITS = ("train", "dev", "test")
BIGRAMS = ("left", "right")
INPUT_FORMS = ("raw", "spaced", "column", "json", "labelled")
FEATURES = ("word", "shape", "prefix", "suffix", *BIGRAMS)
MAX_CHARS = 64
PATHS = (*SPLITS, "vectors", "init_from", "teacher", "unlabeled")
DEVICES = ("strategy", "workers")
NETWORK = (
    *("features", "feature_dim", "max_chars", "char_dim", "char_filters", "vectors"),
    *("cell", "units", "layers", "bidirectional", "head", "split_characters", "normalize_text", "fold_digits"),
)
# The values, for the settings that a run folder of format 1 does not name, under which it was trained.
FORMAT_1_SETTINGS = {
    "normalize_text": False,
    "fit_tokenizer": False,
    "fold_digits": True,
    "min_count": 1,
    "inherit_split": False,
    "case_augmentation": 0.0,
    "punctuation_augmentation": 0.0,
}


def _setting(default: Any, help: str, **limits: Any) -> Any:
    return field(default=default, metadata={"help": help, **limits})


@dataclass(frozen=True)
class Settings(ReadOptions):
    """None means that the run chooses to suit the corpus, and writes its choice in config.toml."""

    train: tuple[str, ...] = _setting((), "the training file or files; without one, the demo corpus")
    dev: str = _setting("", "the file that chooses the best epoch; without one, a tenth of the training file")
    test: str = _setting("", "a file to score the exported model on")
    dataset: str = _setting("", "a public corpus to download, in place of the files", choices=("", *DATASETS))
    split_characters: bool = _setting(False, "train on the characters of Chinese words, to tag unsegmented text")
    forbid: tuple[str, ...] = _setting((), "pairs of labels that never follow each other, each like 'B-PER B-LOC'")
    normalize_text: bool = _setting(True, "read curly quotes, accents, soft hyphens and the like in one spelling")
    fit_tokenizer: bool = _setting(True, "fit the splitting of raw text to the entities, and train on text so split")

    vectors: tuple[str, ...] = _setting((), "a file or files of pretrained vectors: GloVe, word2vec or fastText .vec")
    max_vectors: int = _setting(
        210_000, "how many pretrained vectors are kept; a bigram's counts twice", least=1, most=5 * 10**6
    )
    init_from: str = _setting("", "an earlier run, whose model is trained on")
    inherit_split: bool = _setting(True, "with init_from and no dev file, hold out nothing that was trained on before")
    teacher: str = _setting("", "a Hugging Face encoder to fine-tune and learn from, or a run that has done so")
    teacher_epochs: int | None = _setting(None, "the teacher's passes over the corpus", least=1, most=1000)
    augmented_copies: int | None = _setting(
        None, "altered copies of the corpus that a teacher labels", least=0, most=100
    )
    unlabeled: tuple[str, ...] = _setting((), "a file or files of text for the teacher to label")
    unlabeled_input: str = _setting("raw", "what those files hold, as for `kerascrf tag --input`", choices=INPUT_FORMS)

    features: tuple[str, ...] | None = _setting(
        None, "what is looked up for each token; left and right are its bigrams", choices=FEATURES
    )
    feature_dim: int = _setting(64, "the width of a token's vector, to which each feature adds", least=1, most=2048)
    max_vocabulary: int = _setting(250_000, "how many of the most frequent features are kept", least=1, most=10**7)
    min_count: int = _setting(1, "how often a feature must occur in training to be kept in the model", least=1)
    fold_digits: bool | None = _setting(None, "look up a token with 0 for every digit")
    max_chars: int = _setting(24, "how many characters of a token count", least=1, most=MAX_CHARS)
    char_dim: int = _setting(30, "the width of a character's embedding", least=1, most=1024)
    char_filters: int | None = _setting(None, "filters over a token's characters; 0 for none", least=0, most=2048)
    cell: str = _setting("lstm", "the recurrent cell", choices=("lstm", "gru", "rnn"))
    units: int | None = _setting(None, "the width of a recurrent layer, in each direction", least=1, most=4096)
    layers: int = _setting(1, "how many recurrent layers are stacked", least=1, most=100)
    bidirectional: bool = _setting(True, "read each sentence in both directions")
    head: str = _setting("crf", "a CRF, or a softmax at each token", choices=("crf", "softmax"))

    epochs: int | None = _setting(None, "passes over the corpus; if given, exactly so many", least=1, most=10**6)
    patience: int | None = _setting(None, "epochs without a better dev score before stopping; 0 never stops", least=0)
    batch_size: int | None = _setting(None, "sentences in a step, on average and over all replicas", least=1)
    learning_rate: float | None = _setting(None, "Adam's highest rate, which falls linearly to 0", above=0)
    weight_decay: float = _setting(0.05, "decay of the dense weights, as in AdamW", least=0, most=10)
    clip_norm: float = _setting(5.0, "the largest norm of a step's gradient", above=0)
    dropout: float = _setting(0.5, "dropout before and after each recurrent layer", least=0, below=1)
    word_dropout: float | None = _setting(None, "how often any word is taken for unknown", least=0, below=1)
    bigram_dropout: float | None = _setting(None, "the same for bigrams", least=0, below=1)
    rare_dropout: float = _setting(1.0, "x hides a feature seen n times with probability x / (x + n)", least=0)
    swap_entities: float | None = _setting(
        None, "how often an entity is swapped for another of its type and length", least=0, most=1
    )
    case_augmentation: float | None = _setting(
        None, "the share of an epoch's sentences in lower case, capitals or title case", least=0, most=1
    )
    punctuation_augmentation: float | None = _setting(
        None, "the share of an epoch's sentences with a mark added, changed or dropped", least=0, most=1
    )
    consistency: bool | None = _setting(None, "take each step under two noises, and make the two agree (R-Drop)")
    seed: int = _setting(0, "the seed of every random choice", least=0, most=2**32 - 1)

    strategy: str = _setting(
        "auto",
        "auto takes all GPUs, or the cluster in TF_CONFIG, or the CPU; multi-worker also reads Slurm's variables",
        choices=("auto", "mirrored", "multi-worker"),
    )
    workers: int = _setting(1, "how many replicas share each step on this machine's CPU", least=1, most=256)
    mixed_precision: bool = _setting(False, "train the recurrent layers in bfloat16; the model stays in float32")
    checkpoint_seconds: float = _setting(60.0, "the time between checkpoints within an epoch", least=0)

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))
        if self.dataset and (self.train or self.dev or self.test):
            raise KerasCRFError("dataset brings its own files. Give either that, or train, dev and test.")
        if not self.train and (self.dev or self.test):
            raise KerasCRFError("dev or test is given without train. Name the training file too.")
        if (self.unlabeled or self.augmented_copies or self.teacher_epochs) and not self.teacher:
            raise KerasCRFError(
                "unlabeled, augmented_copies and teacher_epochs need a teacher. Name one with --teacher."
            )
        if self.workers > 1 and self.strategy == "mirrored":
            raise KerasCRFError("mirrored chooses its own devices. Leave out either it or workers.")
        if self.features is not None:
            if "word" not in self.features or len(set(self.features) & set(BIGRAMS)) == 1:
                raise KerasCRFError("features must hold word, and both or neither of left and right.")
            object.__setattr__(self, "features", tuple(name for name in FEATURES if name in self.features))

    @property
    def folding(self) -> Folding:
        """Which characters the model takes for the same."""
        return Folding(typography=self.normalize_text, digits=self.fold_digits is not False)

    def of_the_model(self) -> dict[str, Any]:
        """Those that must be the same on every worker and on resuming. Files are compared by what they hold."""
        free = {*DEVICES, "checkpoint_seconds", "dataset", "unlabeled_input", *(x.name for x in fields(ReadOptions))}
        given = {name: bool(getattr(self, name)) for name in ("vectors", "init_from")}
        own = {name: value for name, value in asdict(self).items() if name not in free.union(PATHS)}
        return own | given | {"teacher": Path(self.teacher).name}

    def with_paths(self, change: Callable[[Path], Path]) -> Self:
        return replace(self, **_moved({name: getattr(self, name) for name in PATHS}, change))

    def to_toml(self, folder: Path | None = None) -> str:
        """Paths within `folder` start from it, so that it can move."""
        home = folder and folder.resolve()
        values = asdict(self.with_paths(lambda x: x.relative_to(home) if home and x.is_relative_to(home) else x))
        values |= {
            name: values[name][0] for name in PATHS if isinstance(values[name], tuple) and len(values[name]) == 1
        }
        return tomli_w.dumps({name: value for name, value in values.items() if value is not None})


def gather_settings(
    config: str | PathLike[str] | None, given: Mapping[str, Any], base: Mapping[str, Any] | None = None
) -> Settings:
    """The settings of a TOML file, if any, over `base`, and with `given` on top."""
    stored = dict(base or {}) | (read_config(expanded(config)) if config else {})
    if "epochs" in given:
        stored.pop("patience", None)
    values = stored | dict(given)
    for name in values:
        check_name(name)
    return Settings(**values)


def stored_settings(config: Path) -> Settings:
    """Read the settings of a run folder, of any format."""
    return gather_settings(config, {}, FORMAT_1_SETTINGS)


def check_name(name: str) -> None:
    names = [setting.name for setting in fields(Settings)]
    if name not in names:
        nearest = nearest_name(name, [*names, "out", "config", "resume"])
        advice = "It is an option of the command only." if nearest == name else f"Did you mean {nearest}?"
        raise KerasCRFError(f"There is no setting {quote(name)}. {advice}")


def nearest_name(name: str, names: Sequence[str]) -> str:
    """Of settings or of flags."""
    spelt_out = re.sub(r"^(-*)lr$", r"\1learning_rate", name.lower())
    return difflib.get_close_matches(spelt_out, names, 1, 0)[0]


def listed_settings() -> list[Field[Any]]:
    """In the order of the help and the docs, where the options for reading come last."""
    return sorted(fields(Settings), key=lambda setting: setting in fields(ReadOptions))


def describe_default(setting: Field[Any]) -> str:
    default = "suits the corpus" if setting.default is None else setting.default
    return "none" if default in ("", ()) else str(default).lower()


def value_type(setting: Field[Any]) -> type:
    """The type of a setting's values, None aside: bool, int, float, str, or tuple for a list of strings."""
    kind = typing.get_args(setting.type)[0] if isinstance(setting.type, types.UnionType) else setting.type
    return typing.cast(type, typing.get_origin(kind) or kind)


def read_config(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise KerasCRFError(printable(f"{path} cannot be read as a UTF-8 TOML file of settings: {error}")) from None
    values = {name.replace("-", "_"): value for name, value in values.items()}
    return values | _moved(values, lambda name: path.parent / expanded(name))


def _moved(values: Mapping[str, Any], change: Callable[[Path], Path]) -> dict[str, Any]:
    """Those of the values that are paths, changed. A teacher's name is one only if it leads to a folder."""
    moved: dict[str, Any] = {}
    for name in PATHS:
        if (value := values.get(name)) and isinstance(value, str):
            if name != "teacher" or Path(value).is_absolute() or change(Path(value)).is_dir():
                moved[name] = str(change(Path(value)))
        elif isinstance(value, list | tuple):
            moved[name] = [str(change(Path(x))) if isinstance(x, str) else x for x in value]
    return moved


def _checked(setting: Field[Any], value: Any) -> Any:
    """The value in its plain type, if it is of the right kind and in range."""
    kind, limits = value_type(setting), setting.metadata
    if setting.default is None and (value is None or value == "auto"):
        return None
    if kind is tuple and setting.name in PATHS and isinstance(value, str | PathLike):
        value = [value] if value else []
    if kind is tuple and isinstance(value, list | tuple):
        return tuple(_chosen(setting, " ".join(x) if isinstance(x, list | tuple) else str(x)) for x in value)
    if kind is str and isinstance(value, str | PathLike | Integral) and not isinstance(value, bool):
        return _chosen(setting, fspath(value) if isinstance(value, PathLike) else str(value))
    if kind is bool and isinstance(value, bool):
        return value
    if kind in (int, float) and isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool):
        number = kind(typing.cast(float, value))
        within = limits.get("least", -math.inf) <= number <= limits.get("most", math.inf)
        if within and limits.get("above", -math.inf) < number < limits.get("below", math.inf):
            return number
    raise KerasCRFError(f"{setting.name} must be {describe_values(setting)}, not {quote(value)}.")


def _chosen(setting: Field[Any], value: str) -> str:
    if "choices" not in setting.metadata:
        return value
    for choice in setting.metadata["choices"]:
        if choice.lower() == value.lower():
            return choice
    raise KerasCRFError(f"{setting.name} must be {describe_values(setting)}, not {quote(value)}.")


def describe_values(setting: Field[Any]) -> str:
    kind, limits = value_type(setting), setting.metadata
    if "choices" in limits:
        return f"{'a list from' if kind is tuple else 'one of'} {', '.join(filter(None, limits['choices']))}"
    words = {"least": "at least", "above": "above", "most": "at most", "below": "below"}
    bounds = [f"{word} {limits[key]:,}" for key, word in words.items() if key in limits]
    name = {bool: "true or false", int: "a whole number", float: "a number", str: "text", tuple: "a list"}[kind]
    return f"{name}, {' and '.join(bounds)}" if bounds else name
