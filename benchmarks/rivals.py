"""Running a peer on a corpus."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from environments import python_for

from kerascrf.data import read
from kerascrf.data.schemes import convert_scheme

NEURAL = ("tfa", "torch", "spacy")
EPOCHS = {"tfa": 3, "torch": 15, "crfsuite": 1, "spacy": 10}


def as_peers_read_them(files: Mapping[str, Any], folder: Path) -> list[Path]:
    """Two columns in BIO. A plain label becomes an entity of one token, so that the peers' F1 is its accuracy."""
    training = read(files["train"])
    for split, path in files.items():
        with (folder / split).open("w", encoding="utf-8") as file:
            for sentence in read(path, like=training).sentences:
                if training.scheme == "plain":
                    sentence = replace(sentence, labels=[f"B-{label}" for label in sentence.labels])
                for token, label in zip(sentence.tokens, convert_scheme(sentence.labels, "BIO"), strict=True):
                    print("_".join(token.split()) or "_", f"{label}-WORD" if label in "BI" else label, file=file)
                print(file=file)
    return [folder / split for split in files]


def run_peer(name: str, columns: list[Path], epochs: int | None = None) -> dict[str, Any]:
    script = Path(__file__).parent / "peers" / f"{name}_tagger.py"
    done = subprocess.run(
        [python_for(name), script, *columns, f"--epochs={epochs or EPOCHS[name]}"], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
