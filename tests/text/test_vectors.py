import bz2
import gzip
import lzma
import pickle
import zipfile

import numpy as np
import pytest

from kerascrf import KerasCRFError
from kerascrf.text.alphabet import Folding
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.text.vector_file import read_vectors
from kerascrf.text.vectors import choose_vectors

WORDS = ["the", ",", "1999", "北京", "nan", "café"]
VALUES = np.random.default_rng(0).normal(size=(len(WORDS), 4)).round(3).astype(np.float32)
LINES = [f"{word} {' '.join(map(str, row))}" for word, row in zip(WORDS, VALUES, strict=True)]
GLOVE, HEADER = "\n".join(LINES) + "\n", f"{len(WORDS)} 4\n"
RECORDS = [word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, VALUES, strict=True)]
BINARY = HEADER.encode() + b"\n".join(RECORDS) + b"\n"


def entries(tmp_path, content, name="vectors.txt"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    words, values = zip(*read_vectors(tmp_path / name, lambda word: True), strict=True)
    return [word for part in words for word in part], np.concatenate(values)


def choose(tmp_path, words, sentences, limit=100):
    (tmp_path / "v.txt").write_text("".join(f"{word} {n}.0 {n % 2}.5\n" for n, word in enumerate(words)), "utf-8")
    return choose_vectors([tmp_path / "v.txt"], EncodedCorpus.of(sentences), 24, limit, Folding())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("word2vec.txt", HEADER + GLOVE),
        ("fasttext.vec", HEADER + GLOVE.replace("\n", " \n")),
        ("notepad.txt", "\ufeff" + (HEADER + GLOVE).replace("\n", "\r\n").rstrip()),
        ("titled.txt", "My vectors\n\n" + GLOVE.replace("\n", "\n\n")),
        ("tabs.tsv", GLOVE.replace(" ", "\t")),
        ("aligned.txt", GLOVE.replace(" ", "   ")),
        ("word2vec.bin", BINARY),
        ("gensim.bin", HEADER.encode() + b"".join(RECORDS)),
        ("word2vec.bin.gz", gzip.compress(BINARY)),
        ("glove.txt.BZ2", bz2.compress(GLOVE.encode())),
        ("glove.txt.xz", lzma.compress(GLOVE.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_every_format_gives_the_same(tmp_path, name, content):
    words, values = entries(tmp_path, content, name)
    assert words == WORDS
    np.testing.assert_array_equal(values, VALUES)


def test_a_zip_of_one_file_is_read_and_one_of_several_is_listed(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "v.zip", "w") as archive:
        archive.writestr("50d.txt", GLOVE)
    assert entries(tmp_path, path.read_bytes(), "one.zip")[0] == WORDS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("100d.txt", GLOVE)
    with pytest.raises(KerasCRFError, match=r"50d\.txt, 100d\.txt.*name one"):
        entries(tmp_path, path.read_bytes(), "two.zip")


@pytest.mark.parametrize("header", ["", "10 4\n"])
def test_words_may_hold_spaces(tmp_path, header):
    odd = ["route 66", ". . .", "at name@domain.com", "a\u00a0b"]
    words, values = entries(tmp_path, header + "".join(f"{word} 1 2 3 4.5\n" for word in odd) + GLOVE)
    assert words == odd + WORDS and (values[:4] == [1, 2, 3, 4.5]).all()


@pytest.mark.parametrize("wanted", [True, False])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", GLOVE + "short 0.1 0.2 0.3\n" + GLOVE, "line 7: it has 3 numbers, and the other lines have 4"),
        ("v.txt", GLOVE + "long 0.1 0.2 0.3 0.4 0.5\n", "line 7: it has 5 numbers"),
        ("v.txt", HEADER + "first 0.1 0.2\n" + GLOVE, "line 2: it has 2 numbers"),
        ("v.txt", GLOVE + "bad 0.1 NaN 0.3 0.4\n", "line 7: it holds NaN"),
        ("v.txt", GLOVE + "bad 0.1 -inf 0.3 0.4\n", "line 7: it holds NaN or an infinity"),
        ("v.txt", GLOVE + "bad 0.1 0,2 0.3 0.4\n", "line 7: '0,2' is not a number"),
        ("v.txt", GLOVE.replace("\n", "\r"), "line 1: it holds several vectors"),
        ("v.txt", GLOVE[:-15], "line 6: .* cut off"),
        ("v.txt", "9 4\n" + GLOVE, "line 7: the file ends after 6 of the 9"),
        ("v.bin", BINARY[:-5], "cut off or damaged at vector 6 of 6"),
        ("v.bin", BINARY[:-5] + np.float32("nan").tobytes(), "vector 6, of 'café', holds NaN"),
        ("v.txt.gz", gzip.compress(GLOVE.encode())[:-20], "cut off or damaged"),
        ("v.txt", gzip.compress(GLOVE.encode()), "End its name in .gz"),
        ("v.model", pickle.dumps({}), "a pickle"),
        ("v.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0", "the .vec file"),
        ("v.txt", GLOVE.encode("utf-16"), "UTF-16"),
        ("v.csv", GLOVE.replace(" ", ","), "holds no vectors"),
        ("v.txt", "", "holds no vectors"),
    ],
    ids=lambda value: "",
)
def test_a_broken_file_gets_one_message_even_for_rows_that_are_not_kept(tmp_path, name, content, message, wanted):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(KerasCRFError, match=f"{name}.*{message}"):
        list(read_vectors(tmp_path / name, lambda word: wanted))


def test_the_model_keeps_the_training_words_and_the_most_frequent_others(tmp_path, caplog):
    caplog.set_level("INFO")
    vectors = choose(
        tmp_path, ["the", "The", "a", "of", "rare", "1999", "ADA"], [["Ada", "2027", "xyz", "Ada"]], limit=4
    )
    assert vectors.ngrams == [[("the",), ("a",), ("0000",), ("ada",)]]
    assert not vectors.values[0][0].any() and (np.diff(vectors.values[0][1:, 0]) > 0).all()
    assert "75.0% of the training tokens and 66.7% of the distinct" in caplog.text


def test_in_a_text_of_characters_words_of_two_are_bigrams(tmp_path):
    vectors = choose(tmp_path, ["北", "北京", "上海", "北京市", "中华人民共和国", "ab"], [list("北京很大ab")])
    assert vectors.ngrams == [[("北",)], [("北", "京"), ("上", "海")]]


def test_vectors_of_another_language_are_refused(tmp_path):
    with pytest.raises(KerasCRFError, match="none of its words is in the training text"):
        choose(tmp_path, ["北", "京"], [["Ada"]])
