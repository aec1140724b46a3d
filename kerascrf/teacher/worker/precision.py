"""Mixed precision on the CPU."""

import torch

# With either, a matrix product in bfloat16 is several times as fast as in float32. Without, it is emulated and slower.
NATIVE_BFLOAT16 = ("avx512_bf16", "amx_bf16")


def mixed_precision() -> torch.autocast:
    """Give a context in which a CPU that has instructions for bfloat16 multiplies matrices in it.

    Weights and the optimiser's state stay in float32, and so does everything on a GPU.
    """
    capabilities = torch.cpu.get_capabilities()
    is_native = any(capabilities.get(name) for name in NATIVE_BFLOAT16)
    return torch.autocast("cpu", torch.bfloat16, enabled=is_native and torch.backends.mkldnn.is_available())
