import pytest

import kerascrf


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder of a short run on the demo corpus."""
    folder = tmp_path_factory.mktemp("runs") / "demo"
    kerascrf.train(out=folder, epochs=6)
    return folder
