from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from kerascrf.data.tagset import Tagset  # noqa: E402
from kerascrf.teacher.worker import pretrained, recipe  # noqa: E402
from kerascrf.teacher.worker.checkpoint import Checkpoint, job_digest  # noqa: E402
from kerascrf.teacher.worker.rows import EncoderRow  # noqa: E402


def test_a_small_corpus_gets_more_epochs():
    assert [recipe.default_epochs(pieces) for pieces in (100, 10_000, 260_000)] == [30, 21, 3]


def test_the_embeddings_and_the_lowest_third_are_frozen(model):
    recipe.freeze(model.encoder)
    parts = [model.encoder.embeddings, *model.encoder.encoder.layer]
    assert [{x.requires_grad for x in part.parameters()} for part in parts] == [{False}, {False}, {True}, {True}]


@pytest.fixture
def start(tiny, bars, tmp_path):
    """Makes a new optimiser's checkpoint, and a function that takes steps with it."""

    def start(job="job"):
        encoder = pretrained.load(str(tiny), bars).encoder
        recipe.freeze(encoder)
        optimiser = recipe.make_optimiser(encoder, {})

        def advance(steps):
            for step in steps:
                recipe.set_learning_rates(optimiser, step, 4)
                encoder(torch.tensor([[5 + step, 6]]))[0][..., 0].sum().backward()
                optimiser.step()
                optimiser.zero_grad()

        return Checkpoint(tmp_path / "checkpoint", optimiser, job), advance

    return start


def test_steps_after_a_checkpoint_are_those_of_an_unbroken_run(start):
    (first, advance_first), (second, advance_second) = start(), start()
    advance_first([0, 1])
    first.save(2)
    advance_first([2, 3])
    advance_second(range(second.restore(), 4))
    assert all(map(torch.equal, first.weights, second.weights))


def test_a_checkpoint_that_is_damaged_or_of_another_job_is_not_used(start):
    checkpoint, _ = start()
    checkpoint.save(2)
    assert (checkpoint.restore(), start("other")[0].restore()) == (2, 0)
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-1])
    assert checkpoint.restore() == 0


def test_the_digest_of_a_job_is_the_one_that_stored_checkpoints_hold():
    tagset = Tagset("BIO", ("O", "S-X"), (("B-X", "B-X"),))
    train, batches = [(["Ada", "left"], ["B-X", "O"])], [[EncoderRow((0, 2), (0, 2), 4)]]
    assert job_digest("bert", tagset, train, batches, 0, [6e-5]) == "2e88b2e8ed948f2addb5a0f472a4e66b"


@pytest.mark.parametrize(
    ("kind", "sizes", "least_pieces"),
    [
        ("bert", {}, 100_000),
        ("xlm-roberta", {"vocab_size": 250_002}, 100_000),  # embeddings are no work
        ("roberta", {"num_hidden_layers": 24, "hidden_size": 1024, "num_attention_heads": 16}, 100_000),
        ("distilbert", {}, 190_000),
    ],
)
def test_an_encoder_is_frozen_only_if_the_text_is_both_enough_and_slow(kind, sizes, least_pieces):
    with torch.device("meta"):
        encoder = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    assert recipe.should_freeze(encoder, least_pieces)
    assert not recipe.should_freeze(encoder, least_pieces - 5000)


def test_an_encoder_whose_layers_share_their_weights_is_always_fine_tuned():
    with torch.device("meta"):
        assert not recipe.should_freeze(transformers.AlbertModel(transformers.AlbertConfig()), 10**9)


def test_a_shallow_encoder_keeps_all_its_layers():
    assert [recipe.kept_layers(depth) for depth in (6, 12, 24)] == [6, 8, 16]


@pytest.mark.parametrize("kind", ["bert", "distilbert", "modernbert"])
def test_a_truncated_encoder_loads_again_as_it_was_saved(kind, model, bars, tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 4}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(model.tokenizer), pad_token_id=0, **sizes)
    model = replace(model, encoder=transformers.AutoModel.from_config(config).eval())
    model.truncate(3)
    model.save(tmp_path)
    loaded = pretrained.load(str(tmp_path), bars).encoder
    ids = torch.tensor([[2, 6, 7, 3]])
    assert [len(stack) for stack in pretrained.layer_stacks(loaded)] == [3]
    torch.testing.assert_close(loaded(ids)[0], model.encoder(ids)[0])
