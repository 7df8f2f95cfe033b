"""Matrix products in fp32 through oneDNN, for predicting on a CPU whose AVX-512 torch's own leave unused."""

import torch
from torch import Tensor, nn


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
