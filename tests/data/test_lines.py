import pytest

from kerascrf.data import read
from kerascrf.errors import KerasCRFError


def test_parallel_files_are_read_by_their_folder_or_by_either_name(tmp_path):
    (tmp_path / "seq.in").write_bytes(b"\xef\xbb\xbfto new york \r\n\r\nhi\r\n")
    (tmp_path / "seq.out").write_text("O B-to.city I-to.city\n\nO")
    for path in (tmp_path, tmp_path / "seq.in", tmp_path / "seq.out"):
        assert [(s.line, s.tokens, s.labels) for s in read(path).sentences] == [
            (1, ["to", "new", "york"], ["O", "B-to.city", "I-to.city"]),
            (3, ["hi"], ["O"]),
        ]


def test_parallel_files_must_both_exist_and_match(tmp_path):
    with pytest.raises(KerasCRFError, match=r"folder without seq\.in"):
        read(tmp_path)
    (tmp_path / "seq.in").write_text("a\nb c\n")
    with pytest.raises(KerasCRFError, match=r"seq\.out: it cannot be opened"):
        read(tmp_path)
    (tmp_path / "seq.out").write_text("O\n")
    with pytest.raises(KerasCRFError, match="line 2: the tokens number 2 and the labels 0"):
        read(tmp_path)


def test_a_word_is_parted_from_its_tag_at_the_last_slash(load):
    first, second = load("1/2/CD //SYM [/( ,/,\n[中央/n  电视台/n]nt  说/v\n").sentences
    assert (first.tokens, first.labels) == (["1/2", "/", "[", ","], ["CD", "SYM", "(", ","])
    assert (second.tokens, second.labels) == (["中央", "电视台", "说"], ["n", "n", "v"])


def test_a_word_without_its_tag_is_refused(refusal):
    assert "line 2: 'ran' has no label" in refusal("Ada/B-PER left/O\nShe/O ran off/O\n")


def test_chinese_words_between_spaces_are_characters_to_segment(load):
    corpus = load("图书馆  在  2号  楼\r\n我们\u3000走\n")
    assert (corpus.task, corpus.scheme) == ("segmentation", "BMES")
    assert [("".join(s.tokens), "".join(s.labels)) for s in corpus.sentences] == [
        ("图书馆在2号楼", "BMESBES"),
        ("我们走", "BES"),
    ]


def test_chinese_words_with_chinese_tags_are_columns(load):
    assert load("我 代词\n看 动词\n书 名词\n\n他 代词\n走 动词\n").task == "tags"


@pytest.mark.parametrize("line", ["Ada|NNP|B-PER a|b|SYM|O", "Ada|B-PER a|b|O", "Ada/NNP/B-PER a|b/SYM/O"])
def test_the_last_field_of_a_word_is_its_label(load, line):
    [sentence] = load(line).sentences
    assert (sentence.tokens, sentence.labels) == (["Ada", "a|b"], ["B-PER", "O"])


def test_chinese_words_tagged_o_stay_words_and_neighbouring_entities_stay_apart(tagged):
    assert tagged("中国/ns 美国/ns 今天/o 举行/o 会谈/o\n") == ["中国/B-ns 美国/B-ns 今天/O 举行/O 会谈/O"]


def test_japanese_columns_between_spaces_are_not_words_to_segment(tagged):
    assert tagged("東京 名詞 地名\nに 助詞 一般\n行く 動詞 一般\n") == ["東京/地名 に/一般 行く/一般"]
