"""Choosing the device and the arithmetic.

Batches have no fixed shapes, so CUDA graphs are not used, and on short texts a GPU may mostly wait for launches.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from dialoglue.support import processes
from dialoglue.types import Record

# oneDNN keeps 1,024 compiled kernels, one for each tensor shape. Packed batches seldom repeat a shape, so that holds
# most of a gigabyte and saves no time. The variables are read once, at the first CPU kernel.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def choose_device() -> torch.device:
    """Take CUDA if there is a card, and else the CPU. ACCELERATE_USE_CPU=1 forces the CPU.

    Only ACCELERATE_TORCH_DEVICE=mps takes a Mac's GPU, which keeps a graph for each of the hundreds of batch shapes.
    """
    device = processes.accelerator().device
    if device.type == "mps" and not os.environ.get("ACCELERATE_TORCH_DEVICE"):
        return torch.device("cpu")
    return device


def is_cuda(device: torch.device) -> bool:
    return device.type == "cuda"


def batch_tokens(device: torch.device) -> int:
    """Choose the tokens in a batch without gradients.

    A CPU is fastest while the states stay in its cache, and a GPU once it is full.
    """
    return 16_384 if is_cuda(device) else 1_024


def trains_in_bf16(precision: str, device: torch.device) -> bool:
    """Tell whether to train in bf16, which `auto` takes only where it is faster than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = _cpu_capabilities()
    # Without AMX, Intel's bf16 instructions multiply matrices at about two thirds of its fp32 rate.
    needed = "amx_bf16" if "Intel" in cpu.get("cpu_name", "") else "avx512_bf16"
    return device.type == "cpu" and bool(cpu.get(needed))


def is_onednn_faster() -> bool:
    """Tell whether oneDNN is faster in fp32 than torch's MKL, which uses AVX-512 on Intel's processors only."""
    cpu = _cpu_capabilities()
    return "AMD" in cpu.get("cpu_name", "") and bool(cpu.get("avx512_f")) and torch.backends.mkldnn.is_available()


def _cpu_capabilities() -> Mapping[str, Any]:
    """Ask torch what the CPU can do. An older torch cannot tell."""
    return getattr(torch.cpu, "get_capabilities", dict)()


def describe_hardware(device: torch.device, *, bf16: bool) -> Record:
    return {
        "device": device.type,
        "processes": processes.count(),
        "threads": torch.get_num_threads(),
        "precision": "bf16" if bf16 else "fp32",
    }


@contextmanager
def deterministic() -> Iterator[None]:
    """Use kernels that add in a fixed order, so that a seed fixes the result."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    mode: Any = torch.utils.deterministic
    filled = mode.fill_uninitialized_memory
    torch.use_deterministic_algorithms(True, warn_only=True)
    # The mode would otherwise write NaN into every new tensor, which costs time and changes nothing.
    mode.fill_uninitialized_memory = False
    try:
        # On CUDA the fused attention kernels add their gradients in any order, and under `warn_only` only say so.
        with sdpa_kernel(SDPBackend.MATH) if torch.cuda.is_available() else nullcontext():
            yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
        mode.fill_uninitialized_memory = filled


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        is_plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
        if is_plain and input.is_cpu and torch.backends.mkldnn.enabled:
            return super().forward(input.to_mkldnn()).to_dense()
        return super().forward(input)


def predict_with_onednn(encoder: nn.Module) -> None:
    for layer in encoder.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _Linear
