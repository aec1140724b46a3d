"""Making the graphs of the artifacts while the network still trains.

Tracing and converting them is Python's work, and training leaves Python idle, so a second thread does it.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from kerascrf.export.tagger_graphs import TaggerGraphs
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.training.context import MIN_TOKENS, Passages
from kerascrf.training.host import keras_defaults
from kerascrf.training.plan import Plan


class HeadStart:
    """Holds the graphs of the model that a plan is expected to end with. An export that they do not fit makes its own.

    Attributes:
        graphs: None until `begin` is called.
    """

    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self.graphs: TaggerGraphs | None = None

    def begin(self, network: TaggerModel) -> None:
        """Start on the graphs for the final stage's network. They get a copy of it, which no other thread touches."""
        model = TaggerModel.from_config(network.get_config())
        passages = Passages.of(self._plan.examples, self._plan.metadata["max_tokens"])
        if self._plan.settings.document_context and passages.tokens >= MIN_TOKENS:
            model = model.with_context()
        self.graphs = TaggerGraphs(model)
        self.graphs.make_ahead(self._executor)


@contextmanager
def head_start(plan: Plan) -> Iterator[HeadStart]:
    """Provide a `HeadStart` for a block that trains and exports. Its thread has ended when the block has."""
    with keras_defaults():
        executor = ThreadPoolExecutor(1, "kerascrf-export")
        try:
            yield HeadStart(plan, executor)
        finally:
            executor.shutdown(cancel_futures=True)
