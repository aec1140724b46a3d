"""How well `kerascrf audit` finds wrong labels: `python benchmarks/audit.py TRAIN [flags of kerascrf train]`.

It corrupts 2% of the file's sentences, trains on the corrupted file, and audits that same file.
"""

import json
import random
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from measuring import KERASCRF

from kerascrf.data import Sentence, read
from kerascrf.data.schemes import entities, spans_to_labels
from kerascrf.data.writing import write

SHARE, TOP = 0.02, 100


def corrupt(sentence: Sentence, types: list[str], rng: random.Random) -> Sentence:
    """One slip, drawn evenly from the kinds that the sentence allows: dropped, retyped, resized or spurious."""
    found, length = entities(sentence.labels), len(sentence.tokens)
    free = [place for place, label in enumerate(sentence.labels) if label == "O"]
    slips = [[*found, (place, place + 1, rng.choice(types))] for place in rng.sample(free, min(1, len(free)))]
    if found:
        start, end, kind = chosen = rng.choice(found)
        others = [entity for entity in found if entity != chosen]
        slips.append(others)
        slips += [[*others, (start, end, other)] for other in rng.sample(types, len(types)) if other != kind][:1]
        if end - start > 1 or end in free:
            slips.append([*others, (start, end + 1 if end in free else end - 1, kind)])
    return replace(sentence, labels=spans_to_labels(sorted(rng.choice(slips)), length, "BIO"))


def main() -> None:
    corpus, rng = read(sys.argv[1]), random.Random(0)
    types = sorted({kind for sentence in corpus.sentences for *_, kind in entities(sentence.labels)})
    chosen = set(rng.sample(range(len(corpus.sentences)), round(SHARE * len(corpus.sentences))))
    sentences = [corrupt(s, types, rng) if index in chosen else s for index, s in enumerate(corpus.sentences)]
    with tempfile.TemporaryDirectory() as scratch:
        file, run = Path(scratch, "corpus.jsonl"), Path(scratch, "run")
        write(replace(corpus, sentences=sentences), file)
        subprocess.run([*KERASCRF, "train", f"--train={file}", f"--out={run}", *sys.argv[2:]], check=True, stdout=2)
        listed = subprocess.check_output([*KERASCRF, "audit", str(run), str(file), "--json", f"--top={TOP}"])
    hits = sum(json.loads(line)["line"] - 1 in chosen for line in listed.splitlines())
    print(json.dumps({"sentences": len(sentences), "corrupted": len(chosen), f"corrupted_in_first_{TOP}": hits}))


if __name__ == "__main__":
    main()
