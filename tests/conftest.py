import gc
import string

import pytest

import kerascrf

gc.set_threshold(100_000)  # as the commands do

WORDS = "the saw left in and . Ada Alan Turing Grace Oslo New York Lima 中 文"


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder of a short run on the demo corpus."""
    folder = tmp_path_factory.mktemp("runs") / "demo"
    kerascrf.train(out=folder, epochs=6)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a random BERT that reads 24 pieces at a time."""
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("tiny")
    letters = string.ascii_lowercase
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split(), *letters, *(f"##{x}" for x in letters)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 3}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(pieces), max_position_embeddings=26, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return folder
