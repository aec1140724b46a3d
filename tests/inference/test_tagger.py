from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

import kerascrf
from kerascrf import KerasCRFError
from kerascrf.data.schemes import convert_scheme, entities
from kerascrf.inference import cuts
from kerascrf.inference.batches import BATCH_TOKENS, MAX_CACHED_WORDS, run_batches
from kerascrf.inference.batching import MAX_CRF_TOKENS
from kerascrf.text.codepoints import pad
from kerascrf.text.normalization import Normalizer
from kerascrf.text.tokens import Tokens

AWKWARD = [[], [""], ["", "\0", "a\0b", "🙂", "\ud83d", "Zoe\u0308", "x" * 100, "Lisbon"], []]


def run_on(graph, sentences, max_tokens, threads):
    metadata = {"max_chars": 24, "max_tokens": max_tokens}
    session = SimpleNamespace(metadata=metadata, has_word_features=False, is_cut=False)
    session.run_whole = lambda _, *inputs: graph(*inputs)
    return run_batches(session, ["tags"], Tokens.of(sentences), threads)["tags"]


@pytest.mark.parametrize("is_packed", [True, False])
def test_batches_give_what_the_graph_gives_for_each_sentence_alone(demo_run, tagger, sentences, is_packed):
    session = onnxruntime.InferenceSession(demo_run / "model.onnx")
    copies = 1 if is_packed else 1 + MAX_CRF_TOKENS // sum(map(len, sentences))
    given, normalize = AWKWARD + sentences * copies, Normalizer(tagger.metadata).tokens
    for tokens, labels, prediction in zip(given, tagger.tag(given), tagger.predict(given), strict=True):
        outputs = session.run(["tags", "confidence", "span_confidence"], pad([normalize(tokens)], 24))
        tags, confidence, span_confidence = (output[0, : len(tokens)] for output in outputs)
        assert labels == prediction.labels == tagger.tag([tokens])[0] == [tagger.labels[tag] for tag in tags]
        assert prediction.confidence == pytest.approx(confidence, abs=1e-4)
        assert prediction.span_confidence == pytest.approx(span_confidence, abs=1e-4)


def test_no_input_gives_no_output(tagger):
    assert tagger.tag([]) == tagger.predict([]) == tagger.entities([]) == []


def test_sentences_may_come_as_any_iterable(tagger, sentences):
    assert tagger.tag(map(tuple, sentences)) == tagger.tag(map(np.array, sentences)) == tagger.tag(sentences)


def test_a_long_sentence_or_token_does_not_pad_its_batch_mates():
    shapes = []

    def graph(tokens, lengths):
        shapes.append(tokens.shape)
        return [tokens[:, :, 0]]

    given = [["ab"] * 4] * 500 + [["c"] * 3000, ["d" * 10**6] * 4] + [["ab"] * 4] * 12
    found = run_on(graph, given, max_tokens=4096, threads=1)
    assert found.tolist() == [ord(token[0]) for tokens in given for token in tokens]
    assert shapes == [(1, 3000, 1), *[(BATCH_TOKENS // 4, 4, 2)] * (2048 // BATCH_TOKENS), (1, 4, 24)]


@pytest.mark.parametrize(("distinct", "computed"), [(700, 700), (MAX_CACHED_WORDS + 1, 3 * (MAX_CACHED_WORDS + 1))])
def test_a_words_features_are_computed_once_unless_there_are_too_many_to_keep(distinct, computed):
    seen = []

    def features(tokens, mask):
        seen.extend(tokens[mask])
        return {cuts.FEATURES: tokens[:, :, :1]}

    session = SimpleNamespace(metadata={"max_chars": 24, "max_tokens": 300}, has_word_features=True, features=features)
    session.is_cut, session.emissions = True, lambda features, *_: {cuts.EMISSIONS: features}
    session.decode = lambda outputs, emissions, *_: {"tags": emissions[:, :, 0]}
    given = [[str(number), "0", str(number)] for number in range(distinct)]
    found = run_batches(session, ["tags"], Tokens.of(given), threads=2)["tags"]
    assert found.tolist() == [ord(token[0]) for tokens in given for token in tokens] and len(seen) == computed


def test_windows_give_the_tags_of_the_whole_sentence(tagger, sentences, with_metadata):
    long = [token for tokens in sentences * 2 for token in tokens]
    before, windowed, after = kerascrf.load(with_metadata(max_tokens="1024")).tag([sentences[0], long, sentences[1]])
    assert [before, after] == tagger.tag(sentences[:2])
    assert windowed == convert_scheme(windowed, "BIO")
    assert len(entities(windowed)) > 30
    assert np.mean(np.array(windowed) == tagger.tag([long])[0]) > 0.995


@pytest.mark.parametrize("length", [301, 536, 537, 2000])
def test_windows_that_never_agree_still_cover_the_sentence_in_bounded_memory(length):
    def graph(tokens, lengths):
        assert tokens.shape[1] <= 300
        return [np.arange(1, tokens.shape[1] + 1)[None]]

    found = run_on(graph, [["a"] * length], max_tokens=300, threads=2)
    assert all(after in (1, before + 1) for before, after in zip([0, *found], found, strict=False))


def test_one_tagger_serves_many_threads(demo_run, tagger, sentences):
    jobs = [(sentences * 2)[first:] for first in range(8)]
    fresh = kerascrf.load(demo_run, threads=3)

    def work(tagger, job):
        spans = [[(e["start"], e["end"], e["label"]) for e in found] for found in tagger.entities(map(" ".join, job))]
        return tagger.tag(job), spans

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [fresh] * 8, jobs)) == [work(tagger, job) for job in jobs]


@pytest.mark.parametrize("given", ["Ada left", "", ["Ada", "left"], [["Ada", 1]], [None], [[b"Ada"]], None, [{"a": 1}]])
def test_anything_but_lists_of_tokens_is_refused(tagger, given):
    for method in (tagger.tag, tagger.predict):
        with pytest.raises(KerasCRFError, match="must be a list of token strings"):
            method(given)


@pytest.mark.parametrize("given", ["Ada left.", [["Ada", "left"]], [b"Ada"], [7], None])
def test_anything_but_a_list_of_texts_is_refused(tagger, given):
    with pytest.raises(KerasCRFError, match="Give a list of raw texts"):
        tagger.entities(given)


@pytest.mark.parametrize("kept", [0, 100, 500_000])
def test_a_file_that_is_cut_off_is_refused(demo_run, tmp_path, kept):
    (tmp_path / "model.onnx").write_bytes((demo_run / "model.onnx").read_bytes()[:kept])
    with pytest.raises(KerasCRFError, match=r"model\.onnx is damaged"):
        kerascrf.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": "2", "token_pattern": None, "labels": "?"}, "format version 2, and this kerascrf reads 1"),
        ({"labels": '["O", "B-'}, "is damaged"),
        ({"labels": '["O", 1]'}, "is damaged"),
        ({"max_chars": None}, "is damaged"),
        ({"max_tokens": "-1"}, "is damaged"),
        ({"token_pattern": "[a"}, "is damaged"),
    ],
)
def test_wrong_metadata_is_refused(with_metadata, sentences, changes, message):
    with pytest.raises(KerasCRFError, match=message):
        kerascrf.load(with_metadata(**changes)).tag(sentences)


def test_somebody_elses_model_is_refused(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    model = onnx.parser.parse_model(text)
    onnx.helper.set_model_props(model, {"labels": "cat, dog"})
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(KerasCRFError, match="is not a kerascrf tagger"):
        kerascrf.load(tmp_path / "other.onnx")


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(KerasCRFError, match=r"There is no model at .*model\.onnx"):
        kerascrf.load(tmp_path)
