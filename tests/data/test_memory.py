import numpy as np
import pytest

from kerascrf.data import ReadOptions, read
from kerascrf.data.writing import store
from kerascrf.errors import KerasCRFError

TOKENS, LABELS = [["Ada", "left"], ["Oslo", "slept"]], [["B-PER", "O"], ["B-LOC", "O"]]
TEXTS, SPANS = ["Ada left", "Oslo slept"], [[(0, 3, "PER")], [(0, 4, "LOC")]]


def assert_is_the_sample(source, **options):
    sentences = read(source, ReadOptions(**options)).sentences
    assert ([s.tokens for s in sentences], [s.labels for s in sentences]) == (TOKENS, LABELS)


@pytest.mark.parametrize(
    "source",
    [
        [{"tokens": np.array(x), "ner_tags": tuple(y)} for x, y in zip(TOKENS, LABELS, strict=True)],
        [{"text": x, "spans": np.array(y, object)} for x, y in zip(TEXTS, SPANS, strict=True)],
        [(x, {"entities": y}) for x, y in zip(TEXTS, SPANS, strict=True)],
        list(zip(TEXTS, SPANS, strict=True)),
        {"tokens": TOKENS, "labels": LABELS},
    ],
)
def test_records_in_python_read_as_they_do_in_a_file(source):
    assert_is_the_sample(source)


def test_a_data_frame_of_sentences_or_of_tokens():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"tokens": TOKENS, "labels": LABELS})
    assert_is_the_sample(frame)
    assert_is_the_sample(frame.map(str))
    assert_is_the_sample(frame.map(" ".join))
    assert_is_the_sample(pandas.DataFrame({"text": [*TEXTS, None], "marks": [*SPANS, np.nan]}), label_column="marks")
    rows = {"Sentence #": [1, None, 2, None], "Word": np.ravel(TOKENS), "Tag": np.ravel(LABELS)}
    assert_is_the_sample(pandas.DataFrame(rows))
    with pytest.raises(KerasCRFError, match=r"row 3: .* has no label"):
        read(pandas.DataFrame(rows | {"Tag": ["O", "O", None, "O"]}))


def test_a_hugging_face_dataset_names_its_labels():
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_dict({"tokens": TOKENS, "ner_tags": [[1, 0], [2, 0]]})
    dataset = dataset.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=["O", "B-PER", "B-LOC"])))
    for source in (dataset, dataset.with_format("numpy"), dataset.to_iterable_dataset()):
        assert_is_the_sample(source)
    with pytest.raises(KerasCRFError, match=r"Give one of them, as in dataset\['train'\]"):
        read(datasets.DatasetDict({"train": dataset}))


@pytest.mark.parametrize(
    "records",
    [
        [
            {"body": " Parisians\r\n\u200blove  it ", "marks": [(1, 6, "LOC"), (13, 17, "?")], "doc_id": "a"},
            {"body": "Ada Bo", "marks": [(0, 3, "PER"), (4, 6, "PER")], "doc_id": "b"},
        ],
        [{"body": ["a b", "c"], "marks": ["S-X", "O"], "doc_id": 7}],
        [{"body": ["a", "b"], "marks": ["NN", "?"]}],
    ],
)
def test_a_stored_corpus_reads_back_the_same_under_the_run_s_options(records, tmp_path):
    options = ReadOptions(token_column="body", label_column="marks")
    corpus = read(records, options)
    store(corpus, tmp_path / "train.jsonl")
    back = read(tmp_path / "train.jsonl", options)
    assert (back.sentences, back.scheme) == (corpus.sentences, corpus.scheme)
