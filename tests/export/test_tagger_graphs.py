from functools import partial

import numpy as np
import onnx
import pytest

from kerascrf.export.onnx_file import to_onnx
from kerascrf.export.tagger import as_tagger
from kerascrf.export.tagger_graphs import SIGNATURE, TaggerGraphs, serve
from kerascrf.model.storage import load_model
from kerascrf.settings import Settings
from kerascrf.text.codepoints import pad
from kerascrf.training.loop import Trainer
from kerascrf.training.preparing import prepare
from kerascrf.training.replicas import Replicas
from kerascrf.training.splits import DEMO


@pytest.mark.slow
def test_the_graphs_of_a_larger_vocabulary_give_a_trials_own_outputs():
    plan = prepare(Settings(train=DEMO / "dev.txt", units=4, feature_dim=4, folds=2), {}).plan
    final = Trainer(plan, Replicas())
    model, rng = Trainer(plan.stages()[0], final.replicas, final).model, np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.5, weight.shape))
    graphs = TaggerGraphs(final.model)
    assert model.parts.lookup.slots.shape[1] < final.model.parts.lookup.slots.shape[1]
    assert graphs.fits(model, smaller_tables=True) and not graphs.fits(model)
    assert not graphs.fits(model.with_context(), smaller_tables=True)

    sentences = [sentence.tokens for trial in plan.trials for sentence in trial.dev.corpus.sentences]
    sentences.append(["🙂", "龠x"])  # beyond both alphabets
    expected = np.asarray(model(pad(sentences, plan.settings.max_chars))["confidence"])
    for found, row in zip(as_tagger(model, graphs).predict(sentences), expected, strict=True):
        np.testing.assert_allclose(found.confidence, row[: len(found.labels)], atol=1e-4)


@pytest.mark.slow
def test_weights_that_are_bound_late_leave_a_graph_as_small_as_constants_do(demo_run):
    model, bound = load_model(demo_run / "model.keras"), onnx.load(demo_run / "model.onnx")
    direct = to_onnx(partial(serve, model.parts), SIGNATURE, {}, model.variables, with_cuts=True)
    onnx.checker.check_model(bound, full_check=True)
    assert len(bound.graph.node) < 1.02 * len(direct.graph.node)
    assert bound.graph.ByteSize() < 1.02 * direct.graph.ByteSize()
