from kerascrf.data import Corpus, Sentence, read
from kerascrf.data.characters import split_into_characters
from kerascrf.data.tokenise import CHARACTERS, is_over_words, token_pattern


def test_entities_cover_the_same_characters():
    words = read([(["𠮷田", "在", "北京", "大学", "New York"], ["B-PER", "O", "B-ORG", "I-ORG", "B-ORG"])])
    corpus = split_into_characters(words)
    [sentence] = corpus.sentences
    assert sentence.tokens == [*"𠮷田在北京大学NewYork"]
    assert sentence.labels == ["B-PER", "I-PER", "O", "B-ORG", *["I-ORG"] * 3, "B-ORG", *["I-ORG"] * 6]
    assert (corpus.scheme, corpus.task, sentence.line) == ("BIO", "entities", words.sentences[0].line)
    assert is_over_words(words.sentences) and not is_over_words(corpus.sentences)
    assert token_pattern(corpus.sentences) == CHARACTERS


def test_the_scheme_and_the_strict_labels_are_kept():
    sentence = Sentence(["北京", "的", "山"], ["S-LOC", "O", "S-LOC"], strict=["S-LOC", "O", "O"])
    [split] = split_into_characters(Corpus("c", [sentence], "BMES", "entities")).sentences
    assert (split.labels, split.strict) == (["B-LOC", "E-LOC", "O", "S-LOC"], ["B-LOC", "E-LOC", "O", "O"])


def test_plain_labels_become_the_types_of_words():
    sentences = [Sentence(["他们", "\u3000", "去"], ["PRON", "X", "VERB"]), Sentence([" "], ["X"])]
    corpus = split_into_characters(Corpus("c", sentences, "plain", "tags"))
    assert [(s.tokens, s.labels) for s in corpus.sentences] == [([*"他们去"], ["B-PRON", "E-PRON", "S-VERB"])]
    assert (corpus.scheme, corpus.task) == ("BMES", "entities")
