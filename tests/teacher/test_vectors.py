import numpy as np


def read_word2vec(path):
    header, rest = path.read_bytes().split(b"\n", 1)
    (count, size), vectors = map(int, header.split()), {}
    while rest:
        word, rest = rest.split(b" ", 1)
        vectors[word.decode()], rest = np.frombuffer(rest[: 4 * size], "<f4"), rest[4 * size + 1 :]
    assert len(vectors) == count
    return vectors


def test_whole_words_come_first_and_then_the_given_words_through_their_pieces(tiny, bars, tmp_path, monkeypatch):
    from kerascrf.teacher.worker import vectors

    monkeypatch.setattr(vectors, "DIMENSIONS", 20)
    vectors.write_vectors(tiny, ["xyz", "Ada", "xzy", "two words", "\ud800", "Ж"], tmp_path / "vectors.bin", bars)
    found = read_word2vec(tmp_path / "vectors.bin")
    assert list(found)[:2] == ["the", "saw"] and list(found)[-3:] == ["z", "xyz", "xzy"]
    assert "中" in found and not {"##a", "[CLS]"} & {*found}
    np.testing.assert_allclose(found["xyz"], found["xzy"], atol=1e-5)
    assert found["Ada"].shape == (20,) and abs(found["Ada"] @ found["Oslo"]) < 0.9
    np.testing.assert_allclose(np.linalg.norm(list(found.values()), axis=1), 1, atol=1e-5)
