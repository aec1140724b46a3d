import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from kerascrf.data import datasets, read
from kerascrf.errors import KerasCRFError
from kerascrf.settings import Settings
from kerascrf.training.splits import read_splits

CONTENT = b"Ada\tB-PER\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a local server gives as the training split of the dataset 'tiny'."""
    file = tmp_path / "site/maker/corpus/abc/data/train.conll"
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    splits = {"train": ("data/train.conll", hashlib.sha256(CONTENT).hexdigest())}
    monkeypatch.setitem(datasets.DATASETS, "tiny", datasets.Dataset("a maker", "CC0", "maker/corpus", "abc", splits))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("KERASCRF_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("KERASCRF_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield file
        server.shutdown()


def test_a_dataset_is_downloaded_once(served):
    paths = datasets.fetch("tiny")
    served.unlink()
    assert datasets.fetch("tiny") == paths
    assert read(paths["train"]).sentences[0].labels == ["B-PER"]


def test_a_run_takes_its_splits_from_a_dataset(served, monkeypatch):
    files = dict.fromkeys(("train", "dev"), datasets.DATASETS["tiny"].files["train"])
    monkeypatch.setitem(datasets.DATASETS, "wnut17", replace(datasets.DATASETS["tiny"], files=files))
    splits = read_splits(Settings(dataset="wnut17"), {})
    assert splits.training.sentences[0].tokens == splits.scored["dev"].sentences[0].tokens == ["Ada"]


def test_a_changed_download_is_refused_and_not_kept(served, tmp_path):
    served.write_bytes(b"other")
    with pytest.raises(KerasCRFError, match="checksum"):
        datasets.fetch("tiny")
    assert not list((tmp_path / "cache/tiny").iterdir())


def test_a_missing_file_and_an_unknown_name_get_a_message(served):
    served.unlink()
    with pytest.raises(KerasCRFError, match="could not be downloaded: 404"):
        datasets.fetch("tiny")
    with pytest.raises(KerasCRFError, match="Choose one of wnut17"):
        datasets.fetch("conll2003")
