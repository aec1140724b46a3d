"""The names that a Hugging Face dataset's features give to its integer labels."""

from collections.abc import Callable
from typing import Any

from kerascrf.data.spelling import UNKNOWN, UNKNOWN_NUMBERS

Decoder = Callable[[Any], Any]


def name_class_labels(records: list[Any], features: Any) -> list[Any]:
    """Replace each ClassLabel's numbers by its names, however deep it lies. `features` is in its JSON form."""
    decode = _decoder(features)
    return list(map(decode, records)) if decode else records


def _decoder(feature: Any) -> Decoder | None:
    """A function that names the labels in a value of this feature. None if the feature has no ClassLabel."""
    match feature:
        case {"names": list(names), "_type": "ClassLabel"}:
            return _label_decoder(dict(enumerate(map(str, names))) | dict.fromkeys(UNKNOWN_NUMBERS, UNKNOWN))
        case [inner] | {"feature": inner, "_type": str()}:
            return _decoder(inner)  # every decoder takes a list of its values too
        case dict():
            decoders = {key: decoder for key, inner in feature.items() if (decoder := _decoder(inner))}
            return _fields_decoder(decoders) if decoders else None
    return None


def _label_decoder(names: dict[int, str]) -> Decoder:
    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [names.get(item, item) if type(item) is int else decode(item) for item in value]
        return names.get(value, value) if isinstance(value, int) else value

    return decode


def _fields_decoder(decoders: dict[str, Decoder]) -> Decoder:
    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decode, value))
        if isinstance(value, dict):
            return value | {key: decoder(value[key]) for key, decoder in decoders.items() if key in value}
        return value

    return decode
