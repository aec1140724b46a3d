"""Models that cannot teach. Loading runs in this process, since a child takes seconds to start."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")

from kerascrf import KerasCRFError  # noqa: E402
from kerascrf.teacher import check  # noqa: E402
from kerascrf.teacher.worker.pretrained import load  # noqa: E402


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A local stand-in for the Hub that refuses every model, with the reason that the model is named after."""

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound")
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        yield
        server.shutdown()


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def refusal(name, bars):
    with pytest.raises(KerasCRFError) as caught:
        load(str(name), bars)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "vit"}, "is no text encoder (vit)"),
        ({"model_type": "wav2vec2"}, "is no text encoder (wav2vec2)"),
        ({"model_type": "gpt2"}, "is a decoder (gpt2)"),
        ({"model_type": "bert", "is_decoder": True}, "is a decoder (bert)"),
        ({"model_type": "t5"}, "is an encoder-decoder (t5)"),
        ({"model_type": "bart"}, "is an encoder-decoder (bart)"),
        ({"model_type": "novel"}, "transformers does not know ('novel')"),
        ([], "cannot be loaded"),
    ],
)
def test_what_is_no_text_encoder_is_refused_by_its_config_alone(tmp_path, bars, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    found = refusal(tmp_path, bars)
    assert message in found and "such as FacebookAI/roberta-base" in found


@pytest.mark.parametrize("fields", [{"model_type": "novel"}, {"num_hidden_layers": 4}, {}])
def test_a_models_own_code_is_never_run(folder, bars, fields):
    witness = folder / "witness"
    (folder / "own.py").write_text(f"open({str(witness)!r}, 'w').close()")
    edit(folder / "config.json", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"}, **fields)
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Tokenizer", None]})
    if fields:
        assert "needs code of its own" in refusal(folder, bars)
    else:
        assert type(load(str(folder), bars).encoder).__name__ == "BertModel"
    assert not witness.exists()


def test_a_config_cannot_name_a_kernel_or_other_weights(folder, bars):
    edit(folder / "config.json", _attn_implementation="no such kernel", transformers_weights="adapter_model.bin")
    assert load(str(folder), bars).encoder.config._attn_implementation == "sdpa"


@pytest.mark.parametrize("sharded", [False, True])
def test_pickled_weights_are_refused(folder, model, bars, sharded):
    (folder / "model.safetensors").unlink()
    torch.save(model.encoder.state_dict(), folder / "pytorch_model.bin")
    if sharded:
        (folder / "model.safetensors.index.json").write_text('{"weight_map": {"all": "pytorch_model.bin"}}')
    assert "never loads a pickle" in refusal(folder, bars)


@pytest.mark.slow
def test_the_remedy_for_a_model_laid_out_as_deberta_v3_works(tmp_path, bars):
    """Its weights are a pickle, and its tokenizer is SentencePiece's own file alone."""
    sentencepiece = pytest.importorskip("sentencepiece")
    folder = tmp_path / "a model"
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.DebertaV2Config(vocab_size=40, **sizes)
    config.save_pretrained(folder)
    weights = transformers.DebertaV2Model(config).state_dict()
    torch.save({f"deberta.{name}": value for name, value in weights.items()}, folder / "pytorch_model.bin")
    marks = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    marks |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    text = iter(["Ada left Oslo and saw Alan in Lima"])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=text, model_prefix=folder / "spm", vocab_size=30, hard_vocab_limit=False, **marks
    )

    _, *command = shlex.split(refusal(folder, bars).rpartition(": ")[2])
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)
    converted = load(str(tmp_path / "converted-teacher"), bars)
    torch.testing.assert_close(converted.encoder.state_dict(), weights)
    assert converted.tokenizer.decode(converted.tokenizer("Ada left", add_special_tokens=False).input_ids) == "Ada left"


def test_converting_runs_no_code_from_a_pickle(folder, bars):
    class Witness:
        def __reduce__(self):
            return os.mkdir, (str(folder / "witness"),)

    (folder / "model.safetensors").unlink()
    torch.save({"weight": Witness()}, folder / "pytorch_model.bin")
    with pytest.raises(KerasCRFError, match="holds more than weights"):
        load(str(folder), bars, pickled=True)
    assert not (folder / "witness").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: (x / "config.json").unlink(), "has no config.json"),
        (lambda x: (x / "config.json").write_text("{"), "cannot be loaded"),
        (lambda x: (x / "model.safetensors").write_bytes(b"cut off"), "cannot be loaded"),
        (lambda x: edit(x / "config.json", num_hidden_layers=4), "lacks 16 of its weights"),
        (lambda x: [file.unlink() for file in x.glob("tokenizer*")], "has no tokenizer files"),
        (lambda x: edit(x / "tokenizer_config.json", mask_token="<new>"), "but embeddings for"),
        (lambda x: edit(x / "tokenizer_config.json", cls_token=None), "no marks"),
        (lambda x: edit(x / "tokenizer_config.json", model_max_length=8), "reads only 8 pieces"),
    ],
)
def test_a_damaged_folder_is_refused(folder, bars, damage, message):
    damage(folder)
    assert message in refusal(folder, bars)


def test_a_path_that_is_no_folder_is_not_looked_up_on_the_hub(folder, bars):
    assert "is a file" in refusal(folder / "config.json", bars)
    assert "neither a folder nor a model" in refusal(folder / "absent", bars)


def test_without_a_connection_the_message_offers_a_folder(monkeypatch, bars, hub):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "download it elsewhere and name its folder" in refusal("nobody/nothing", bars)


def test_a_gated_model_says_how_to_get_in(bars, hub):
    assert "Accept its terms" in refusal("nobody/gated", bars)


@pytest.mark.slow
def test_check_brings_the_childs_refusal_and_none_of_its_noise(hub, capfd):
    with pytest.raises(KerasCRFError, match=r"^The teacher 'nobody/nothing' is neither a folder nor a model"):
        check("nobody/nothing")
    assert not any("Traceback" in stream for stream in capfd.readouterr())
