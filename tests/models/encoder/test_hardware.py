from types import SimpleNamespace

import pytest
import torch

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.hardware import choose_device, trains_in_bf16
from dialoglue.support import processes
from helpers.tiny_encoders import ARCHITECTURES


@pytest.mark.parametrize(
    ("cpu", "is_faster"),
    [
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True, "amx_bf16": False}, True),
        ({"cpu_name": "AMD Ryzen 5", "avx512_bf16": False, "amx_bf16": False}, False),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, True),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": False}, False),
        ({"architecture": "arm64", "bf16": True}, False),
    ],
)
def test_auto_precision_takes_bf16_only_where_it_is_faster(monkeypatch, cpu, is_faster):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: cpu, raising=False)

    chosen = [trains_in_bf16(precision, torch.device("cpu")) for precision in ("auto", "bf16", "fp32")]

    assert chosen == [is_faster, True, False]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_only_amd_with_avx512_predicts_through_onednn_and_gets_the_same_states(monkeypatch, tiny_encoder, architecture):
    def predicted(**cpu):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: cpu, raising=False)
        backbone = Backbone.open(tiny_encoder(architecture), 128)
        sequences = backbone.tokenizer.sequences(("flat tyre", "", "where is a bike?"))
        with torch.no_grad(), torch.autograd.profiler.profile() as profile:
            states = backbone(sequences)
        return states, any("mkldnn_linear" in event.name for event in profile.function_events)

    states, through_onednn = zip(
        predicted(cpu_name="AMD EPYC", avx512_f=True),
        predicted(cpu_name="AMD Ryzen 5", avx512_f=False),
        predicted(cpu_name="Intel Xeon", avx512_f=True),
        strict=True,
    )

    assert through_onednn == (True, False, False)
    torch.testing.assert_close(states[0], states[1], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("found", "asked", "chosen"), [("mps", "", "cpu"), ("mps", "mps", "mps"), ("cuda", "", "cuda")]
)
def test_a_mac_takes_the_cpu_unless_asked(monkeypatch, found, asked, chosen):
    monkeypatch.setattr(processes, "accelerator", lambda: SimpleNamespace(device=torch.device(found)))
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", asked)
    assert choose_device().type == chosen
