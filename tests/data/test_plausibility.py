import pytest

WORDS = [f"word{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh"]


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        ("".join(f"{w}\tNN\t{w}s\n\n" for w in WORDS), "64 different labels", {"label_column": "2"}),
        ("".join(f"O\t{w}\tB-X\nB-Y\t{w}\tO\n\n" for w in WORDS), "look like labels", {"token_column": "2"}),
        ("a\tNN\t0-1\nb\tVB\t2-3\n", "offsets or markup", {"label_column": "2"}),
        ("text,label\nI love this film,good\nIt was far too long,bad\n", "whole phrases", {"format": "csv"}),
    ],
    ids=["words as labels", "labels as words", "offsets as labels", "sentences as tokens"],
)
def test_a_guess_that_makes_no_sense_is_refused_and_the_remedy_works(load, refusal, content, cause, remedy):
    error = refusal(content)
    assert cause in error and f"--{next(iter(remedy))}".replace("_", "-") in error
    assert load(content, **remedy).sentences
    assert any(cause in problem.message for problem in load(content, format="columns").problems)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["NIL"] * 63 + ["PER"], "dominant label"),
        (["O"] * 64, "no entities"),
        (["B-X", "?"] * 32, "no outside labels"),
    ],
)
def test_labels_that_would_train_a_useless_model_are_reported(load, labels, kind):
    assert [problem.kind for problem in load([{"tokens": WORDS, "labels": labels}]).problems] == [kind]
