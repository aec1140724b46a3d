import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from kerascrf.teacher.worker.precision import suits_bfloat16  # noqa: E402


@pytest.fixture
def give_cpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    return lambda instructions: monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {instructions: True})


@pytest.mark.parametrize(("instructions", "is_fast"), [("avx512_f", False), ("avx512_bf16", True), ("amx_bf16", True)])
def test_bfloat16_is_used_only_where_the_cpu_has_it(model, give_cpu, instructions, is_fast):
    give_cpu(instructions)
    assert suits_bfloat16(model.encoder) == is_fast


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_an_encoder_that_fails_in_bfloat16_stays_in_float32(give_cpu):
    give_cpu("avx512_bf16")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    assert not suits_bfloat16(transformers.DebertaModel(transformers.DebertaConfig(vocab_size=10, **sizes)))
