"""Mixed precision on the CPU: matrices are multiplied in bfloat16, while weights and the optimiser stay in float32."""

from typing import Any

import torch

# With either, a matrix product in bfloat16 is several times as fast as in float32. Without, it is emulated and slower.
NATIVE_BFLOAT16 = ("avx512_bf16", "amx_bf16")


def suits_bfloat16(encoder: Any) -> bool:
    """Tell whether an encoder is on a CPU that has instructions for bfloat16, and can run in it."""
    capabilities = torch.cpu.get_capabilities()
    is_native = any(capabilities.get(name) for name in NATIVE_BFLOAT16) and torch.backends.mkldnn.is_available()
    if encoder.device.type != "cpu" or not is_native:
        return False
    try:
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            encoder(input_ids=torch.arange(8)[None])
    except RuntimeError:  # the first DeBERTa masks its attention with a number that only float32 holds
        return False
    return True
