"""What a long list of names costs: the time to load it, the slowdown of tagging, and the peak memory, as JSON.

The list holds every entity of one labelled file, and the text of another is tagged. With one file as both, matches are
as dense as they can be. The other names are invented from the first file's words, so that the search often follows a
prefix in vain. Times are CPU seconds on one thread.
"""

import argparse
import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import kerascrf
from kerascrf.data import Sentence, read
from kerascrf.data.schemes import entities
from kerascrf.data.tokenise import is_unspaced

SINGLE_QUERIES = 300


def joined(tokens: Sequence[str]) -> str:
    return ("" if is_unspaced(tokens) else " ").join(tokens)


def rule_lines(sentences: Sequence[Sentence]) -> Iterator[str]:
    """Yield a line for each entity of the sentences, and then invented ones without end."""
    real = {joined(each.tokens[start:end]): kind for each in sentences for start, end, kind in entities(each.labels)}
    yield from (f"{name}\t{kind}\n" for name, kind in real.items())
    words = sorted({token for sentence in sentences for token in sentence.tokens if token.isalnum()})
    generator = random.Random(0)
    while True:
        yield f"{joined(generator.choices(words, k=generator.randint(2, 4)))}\tPRODUCT\n"


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def measure(run: Path, listed: Path, tagged: Path, names: int, rounds: int) -> dict[str, float]:
    """Give the figures of a run with so many names. A slowdown is the median ratio of paired rounds."""
    tokens = [sentence.tokens for sentence in read(tagged).sentences]
    texts = list(map(joined, tokens))
    plain = kerascrf.load(run, threads=1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "names.tsv")
        with file.open("w", encoding="utf-8") as out:
            out.writelines(islice(rule_lines(read(listed).sentences), names))
        began = time.process_time()
        ruled = kerascrf.load(run, threads=1, rules=file)
        figures = {"load_seconds": time.process_time() - began}

    jobs: dict[str, Callable[[kerascrf.Tagger], object]] = {
        "entities": lambda tagger: tagger.entities(texts),
        "tag": lambda tagger: tagger.tag(tokens),
        "single_query": lambda tagger: [tagger.entities([text]) for text in texts[:SINGLE_QUERIES]],
    }
    for name, job in jobs.items():
        job(plain), job(ruled)  # the first call of each allocates its memory
        ratios = [cpu_seconds(partial(job, ruled)) / cpu_seconds(partial(job, plain)) for _ in range(rounds)]
        figures[f"{name}_slowdown"] = median(ratios)
    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    figures["peak_megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_megabyte
    return {name: round(value, 2) for name, value in figures.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("listed", type=Path, help="the file whose entities are in the list, such as the training file")
    parser.add_argument("tagged", type=Path, help="the file to tag, such as the test file")
    parser.add_argument("--names", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    print(json.dumps(measure(**vars(parser.parse_args()))))
