import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerascrf.teacher.folder import TeacherFolder
from kerascrf.teacher.worker.pieces import WordPieces, split_into_pieces, word_pieces
from kerascrf.teacher.worker.rows import make_rows


def text_of(sentences):
    """Each sentence is a list of its tokens' numbers of pieces."""
    offsets = np.cumsum([0, *(size for sentence in sentences for size in sentence)])
    return WordPieces(np.zeros(offsets[-1], int), offsets, np.cumsum([0, *map(len, sentences)]))


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=40), min_size=1), st.integers(16, 40), st.booleans())
def test_each_token_is_owned_once_in_a_row_that_fits(sentences, width, varied):
    text = text_of(sentences)
    found = list(make_rows(text, width, np.random.default_rng(0) if varied else None))
    assert [token for row in found for token in range(*row.labelled)] == list(range(text.sentence_bounds[-1]))
    for row in found:
        assert row.size <= width
        assert set(row.bounds[1:-1]) <= set(text.sentence_bounds)
        # At a cut inside a sentence stands a token whose label is left free.
        assert row.bounds[0] < row.labelled[0] or row.bounds[0] == row.labelled[0] in text.sentence_bounds
        assert row.bounds[-1] > row.labelled[1] or row.bounds[-1] == row.labelled[1] in text.sentence_bounds


def test_neighbouring_sentences_share_a_row():
    assert [row.bounds for row in make_rows(text_of([[1, 1, 1]] * 5), 16)] == [(0, 3, 6, 9), (9, 12, 15)]


def test_a_token_gets_at_least_one_piece_and_at_most_a_quarter_of_a_row(model):
    text = split_into_pieces([["\u200b", " ", "\ud800", "a b " * 500, "Ada"]], model.tokenizer, model.width)
    assert np.diff(text.token_bounds).tolist() == [1, 1, 1, model.width // 4, 1]


def test_a_token_that_spells_a_special_piece_is_plain_text(model):
    assert model.tokenizer.sep_token_id not in word_pieces(["[SEP]"], model.tokenizer)[0]


def test_a_word_is_folded_only_if_the_tokenizer_lacks_its_letters(model):
    pieces = word_pieces(["ＸY", "Ada"], model.tokenizer)
    assert [model.tokenizer.convert_ids_to_tokens(ids) for ids in pieces] == [["x", "##y"], ["Ada"]]


def test_chinese_gets_no_space_pieces_unless_the_teacher_was_tuned_with_them(tmp_path, tagset):
    transformers = pytest.importorskip("transformers")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "北", "他", "▁他", "▁在", "。", "▁Ada", "X", "<mask>"]
    tokenizer = transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])

    def spelt(space_all):
        found = word_pieces(["北", "他", "在", "。", "Ada", "X"], tokenizer, space_all)
        return [" ".join(tokenizer.convert_ids_to_tokens(ids)) for ids in found]

    assert spelt(False) == ["北", "他", "▁在", "。", "▁Ada", "▁ X"]
    stored = TeacherFolder(tmp_path)
    stored.write_metadata(tagset)
    assert spelt(stored.space_all()) == ["▁ 北", "▁他", "▁在", "▁ 。", "▁Ada", "▁ X"]


def test_a_tokens_vector_is_the_mean_over_its_pieces_whatever_the_padding(model):
    import torch

    from kerascrf.teacher.worker.network import encode_tokens

    text = split_into_pieces([["Ada", "xyz"], ["Oslo"], ["the"] * 20], model.tokenizer, model.width)
    ids = model.tokenizer.convert_tokens_to_ids(["[CLS]", "Ada", "x", "##y", "##z", "[SEP]", "Oslo", "[SEP]"])
    hidden = model.encoder(torch.tensor([ids]))[0][0]
    vectors = encode_tokens(model, text, list(make_rows(text, model.width)))
    assert len(vectors) == 23
    torch.testing.assert_close(vectors[:3], torch.stack([hidden[1], hidden[2:5].mean(0), hidden[6]]))

    mixed = torch.stack(model.encoder(torch.tensor([ids]), output_hidden_states=True).hidden_states).mean(0)[0]
    vectors = encode_tokens(model, text, list(make_rows(text, model.width)), all_layers=True)
    torch.testing.assert_close(vectors[:3], torch.stack([mixed[1], mixed[2:5].mean(0), mixed[6]]))
