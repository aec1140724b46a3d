import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from kerascrf.data.tagset import Tagset  # noqa: E402
from kerascrf.teacher.worker import pretrained, recipe  # noqa: E402
from kerascrf.teacher.worker.fine_tuning import Checkpoint, job_digest  # noqa: E402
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
