import pytest

from kerascrf.data import read

TEXT = "Ada Rao left Oslo."
REGION = {"start": 0, "end": 7, "text": "Ada Rao", "labels": ["PER"]}


def annotation(*values, **flags):
    return {"result": [{"type": "labels", "value": value} for value in values], **flags}


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "text": TEXT, "label": [[0, 7, "PER"]], "Comments": []},
        {"data": TEXT, "label": [[0, 8, "PER"], [0, 7, "PER"]]},
        {"text": TEXT, "entities": [{"id": 0, "start_offset": 0, "end_offset": 7, "label": "PER"}], "relations": []},
        {"data": {"story": TEXT}, "annotations": [annotation(REGION, {"choices": ["news"]})]},
        {"data": {"text": TEXT}, "annotations": [annotation(REGION), annotation(was_cancelled=True)]},
        {"text": TEXT, "label": [REGION], "annotator": 1},
        {"text": TEXT, "spans": [{"start": 0, "end": 7, "label": "PER"}], "answer": "accept"},
        {"text": TEXT, "label": {"PER": {"Ada Rao": [[0, 6]]}}},
        {"text": TEXT, "entities": [{"start": 0, "end": 7, "label": "PER", "text": "Ada Rao", "confidence": 0.9}]},
        {"text": TEXT, "label": "news", "entities": [["0", 7.0, "PER"]]},
        [TEXT, {"entities": [[0, 7, "PER"]]}],
        {"text": TEXT, "entities": [{"name": "Ada Rao", "span": [0, 7], "type": "PER"}]},
        {"text": TEXT, "entities": [{"offsets": [[0, 7]], "text": ["Ada Rao"], "type": "PER"}]},
        {"text": TEXT, "entities": [{"offset": 0, "length": 7, "category": "PER"}]},
        {"text": TEXT, "entities": {"PER": [[0, 7]]}},
        {"text": TEXT, "entities": {"start": [0], "end": [7], "label": ["PER"]}},
        {"text": TEXT, "labels": ["news"], "spans": [["PER", 0, 7]]},
        {"story": TEXT, "id": "a1", "mentions": [{"start": 0, "end": 7, "value": "A. Rao", "label": "PER"}]},
    ],
)
def test_each_tool_s_spans_give_the_same_labels(load, record):
    for content in ([record], [[record, record]]):
        corpus = load(content, "corpus.json")
        assert corpus.sentences[0].tokens == ["Ada", "Rao", "left", "Oslo", "."]
        assert corpus.sentences[0].labels == ["B-PER", "I-PER", "O", "O", "O"]
        assert corpus.sentences[0].text == TEXT
        assert not corpus.problems


def test_a_span_that_cuts_a_token_splits_it(tagged):
    record = {"text": "Parisians love 北京iPhone", "label": [[0, 5, "LOC"], [15, 17, "LOC"]]}
    assert tagged([record]) == ["Paris/B-LOC ians/O love/O 北/B-LOC 京/I-LOC iPhone/O"]


def test_prodigy_s_own_tokens_are_kept(tagged):
    tokens = [{"text": "北京", "start": 0, "end": 2}, {"text": "大学", "start": 2, "end": 4}]
    spans = [{"start": 0, "end": 2, "label": "LOC"}, {"start": 2, "end": 4, "label": "ORG", "answer": "reject"}]
    assert tagged([{"text": "北京大学", "tokens": tokens, "spans": spans}]) == ["北京/B-LOC 大学/O"]


def test_text_is_split_as_the_training_corpus_is(tagged):
    train = read([(list("用IBM"), ["O", "B-ORG", "I-ORG", "I-ORG"])])
    assert tagged([{"text": "在HP", "label": [[1, 3, "ORG"]]}], like=train) == ["在/O H/B-ORG P/I-ORG"]


def test_of_overlapping_spans_the_longest_is_kept_and_the_others_are_reported(load):
    corpus = load([{"text": "Hi", "label": []}, {"text": "Bank of Oslo", "label": [[8, 12, "LOC"], [0, 12, "ORG"]]}])
    assert [s.labels for s in corpus.sentences] == [["O"], ["B-ORG", "I-ORG", "I-ORG"]]
    [problem] = corpus.problems
    assert (problem.line, problem.kind) == (2, "overlapping spans") and "'Oslo' ('LOC')" in problem.message


def test_a_file_without_any_entity_is_all_outside(tagged):
    assert tagged([{"text": "Hi there", "entities": []}]) == ["Hi/O there/O"]


def test_rejected_and_unannotated_records_are_left_out_and_reported(load):
    prodigy = load([{"text": "a", "spans": [], "answer": answer} for answer in ("accept", "reject", "ignore")])
    tasks = [[annotation(REGION)], [], [annotation(was_cancelled=True)]]
    studio = load([{"data": {"text": TEXT}, "annotations": done} for done in tasks])
    for corpus in (prodigy, studio):
        assert len(corpus.sentences) == 1
        assert [(problem.line, problem.kind) for problem in corpus.problems] == [(2, "left out"), (3, "left out")]


@pytest.mark.parametrize("span", [[2, 5, "PER"], [3, 6, "PER"], {"start": 3, "end": 6, "text": "Ada", "label": "PER"}])
def test_offsets_after_an_emoji_may_count_code_points_or_utf16(tagged, span):
    assert tagged([{"text": "😀 Ada left", "label": [span]}]) == ["😀/O Ada/B-PER left/O"]


def test_offsets_that_fit_both_countings_are_reported(load, tagged):
    records = [{"text": "😀在北京玩", "label": [[3, 5, "LOC"]]}]
    assert [problem.kind for problem in load(records).problems] == ["span offsets"]
    assert tagged(records, span_offsets="utf-16") == ["😀/O 在/O 北/B-LOC 京/I-LOC 玩/O"]


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ([-1, 3, "PER"], "runs outside the text"),
        ([5, 2, "PER"], "is empty"),
        ([0, 3], "is not a span"),
        ({"#": 0, "end": 3, "label": "PER"}, "is not a span"),
        ([0.5, 3, "PER"], "is not a span"),
        ({"start": 4, "end": 7, "label": "PER", "text": "Ada"}, "covers 'Rao', but its text is given as 'Ada'"),
    ],
)
def test_a_broken_span_is_refused_with_its_line(refusal, span, message):
    error = refusal([{"text": TEXT, "label": []}, {"text": TEXT, "label": [span]}])
    assert "line 2: " in error and message in error


def test_numbered_types_are_reported_and_can_be_named(load, tagged):
    records = [{"text": "Ada left", "annotations": [{"label": 1, "start_offset": 0, "end_offset": 3}]}]
    assert "--label-names" in load(records).problems[0].message
    assert tagged(records, label_names="LOC,PER") == ["Ada/B-PER left/O"]
