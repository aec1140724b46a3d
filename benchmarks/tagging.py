"""How fast, how lean and how sure a run's exported model tags a corpus, as JSON.

The corpus folder holds files named dev and test, with any suffix. Each timing is of a freshly loaded tagger on text
that it has not seen, and is the median of its rounds.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any

from measuring import KERASCRF, seconds

import kerascrf
from kerascrf.data import Corpus, Sentence
from kerascrf.data.tokenise import is_unspaced
from kerascrf.evaluation.labelled_file import read_for
from kerascrf.evaluation.report import evaluate
from kerascrf.evaluation.scores import Counts, score, scored_spans

Span = tuple[int, int, str]  # in characters
LONG_LINE = 1_000_000  # characters
_CLINGS_LEFT = re.compile(r"[.,;:!?%)\]]|\.\.\.|'(?:s|re|ve|ll|d|m)?|n't", re.IGNORECASE)
_CLINGS_RIGHT = re.compile(r"[(\[$]")
_FULL_STOP = re.compile(r"[.!?。！？；][\"')”]?$")
# The peak of a process counts that of its parent at the fork, so a small parent has to stand in between.
_MEASURED = """\
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(run: Path, corpus: Path, rounds: int = 3, file_tokens: int = 2_000_000) -> dict[str, Any]:
    """The figures of `run`. `kerascrf tag` is timed, with its start, on a raw file of about `file_tokens` tokens."""
    tagger = kerascrf.load(run)
    dev, test = (read_for(tagger.metadata, next(Path(corpus).glob(f"{split}.*"))) for split in ("dev", "test"))
    sentences = [sentence.tokens for sentence in test.sentences]
    lines = [text for text, _ in prose(test.sentences)]
    copies = max(1, file_tokens // test.token_count)
    command = [*KERASCRF, "tag", os.fspath(run)]
    with tempfile.TemporaryDirectory() as folder:
        large, long = Path(folder, "large.txt"), Path(folder, "long.txt")
        generator = random.Random(0)
        large.write_text("".join("\n".join(generator.sample(lines, len(lines))) + "\n" for _ in range(copies)), "utf-8")
        unpunctuated = re.sub(r"[^\w ]", "", " ".join(lines))
        long.write_text((unpunctuated * (LONG_LINE // len(unpunctuated) + 1))[:LONG_LINE], "utf-8")
        timings = [_round(run, sentences, [*command, os.fspath(large)]) for _ in range(rounds)]
        long_seconds, long_megabytes = _seconds_and_megabytes([*command, os.fspath(long)])
    tag, one, first, whole, megabytes = map(median, zip(*timings, strict=True))
    given = tagger.tag([sentence.tokens for sentence in dev.sentences])
    return {
        "tag_tokens_per_s": round(test.token_count / tag),
        "command_tokens_per_s": round(copies * test.token_count / whole),
        "command_share_of_tag": round(copies * tag / whole, 3),
        "one_sentence_ms": round(1e3 * one, 3),
        "first_result_s": round(first, 3),
        "command_peak_mb": round(megabytes),
        "long_line_s": round(long_seconds, 1),
        "long_line_peak_mb": round(long_megabytes),
        "dev_f1_given_tokens": score([sentence.labels for sentence in dev.sentences], given, tagger.scheme).f1,
        "dev_f1_prose": prose_f1(tagger, dev),
        "test_calibration_error": evaluate(tagger, test).calibration.error,
    }


def prose_f1(tagger: kerascrf.Tagger, corpus: Corpus) -> float:
    """F1 from raw text. An entity is right if its characters and its type are."""
    texts, wanted = zip(*prose(corpus.sentences, corpus.scheme), strict=True)
    found = [{(each["start"], each["end"], each["label"]) for each in entities} for entities in tagger.entities(texts)]
    correct = sum(len(ours.intersection(gold)) for ours, gold in zip(found, wanted, strict=True))
    return Counts(correct, sum(map(len, found)), sum(map(len, wanted))).f1


def prose(sentences: Sequence[Sentence], scheme: str = "plain") -> list[tuple[str, list[Span]]]:
    """Paragraphs as people write them, with their entities' offsets.

    Sentences run on within a document, five at most. One without a full stop, such as a headline, ends its line.
    """
    paragraphs: list[tuple[str, list[Span]]] = []
    for _, document in groupby(sentences, lambda sentence: sentence.document):
        text, count = "", 0
        for sentence in document:
            if count % 5 == 0 or not _FULL_STOP.search(text):
                paragraphs.append(("", []))
                text, count = "", 0
            text, places = _append(text, sentence.tokens)
            spans = [(places[a][0], places[b - 1][1], kind) for a, b, kind in scored_spans(sentence.labels, scheme)]
            paragraphs[-1], count = (text, paragraphs[-1][1] + spans), count + 1
    return paragraphs


def _append(text: str, tokens: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """The text with these tokens after it, punctuation drawn up to its words, and where each token then stands."""
    characters = is_unspaced(tokens)
    places: list[tuple[int, int]] = []
    clings, quoting = not text, False
    for token in tokens:
        quoting ^= token == '"'
        closes = bool(places) and (_CLINGS_LEFT.fullmatch(token) or (token == '"' and not quoting))
        text += token if characters or clings or closes else f" {token}"
        places.append((len(text) - len(token), len(text)))
        clings = bool(_CLINGS_RIGHT.fullmatch(token)) or (token == '"' and quoting)
    return text, places


def _round(run: Path, sentences: list[list[str]], command: list[str]) -> tuple[float, ...]:
    whole = seconds(partial(kerascrf.load(run).tag, sentences))
    tagger = kerascrf.load(run)
    one = median(seconds(partial(tagger.tag, [tokens])) for tokens in sentences[:500])
    return whole, one, seconds(partial(_first_result, command)), *_seconds_and_megabytes(command)


def _first_result(command: list[str]) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        process.kill()


def _seconds_and_megabytes(command: list[str]) -> tuple[float, float]:
    taken, peak = map(float, subprocess.check_output([sys.executable, "-c", _MEASURED, *command]).split())
    return taken, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder or an .onnx file")
    parser.add_argument("corpus", type=Path, help="a folder with dev and test files")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--file-tokens", type=int, default=2_000_000, help="the size of the large raw file")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
