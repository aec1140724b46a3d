import pytest

torch = pytest.importorskip("torch")

from kerascrf.teacher.worker.precision import mixed_precision  # noqa: E402


@pytest.mark.parametrize(("instructions", "is_fast"), [("avx512_f", False), ("avx512_bf16", True), ("amx_bf16", True)])
def test_bfloat16_is_used_only_where_the_cpu_has_it(instructions, is_fast, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, instructions: True})
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    with mixed_precision():
        product = torch.ones(2, 2) @ torch.ones(2, 2)
    assert product.dtype == (torch.bfloat16 if is_fast else torch.float32)
