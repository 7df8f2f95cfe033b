"""Opening pretrained checkpoints with transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES
from transformers.utils import logging as transformers_logging

from dialoglue.models.encoder.tokenizer import SpecialIds, Tokenizer
from dialoglue.support.errors import InputError
from dialoglue.support.hub import configured_folder, whole_folder

LOCAL = {"trust_remote_code": False, "local_files_only": True}
"""The arguments that keep a checkpoint's code from running, and transformers from asking the Hub."""
_BIDIRECTIONAL = {"bert-generation", "xlnet"}
"""Encoders for which transformers has a causal head and no masked one."""


@contextmanager
def opening(source: str | Path, *, is_stored: bool = False) -> Iterator[Path]:
    """Give the folder with the checkpoint's files, and name the encoder in any failure inside.

    A stored model is opened whatever its architecture, since some stored ones are decoders.
    """
    folder = configured_folder(str(source))
    try:
        with quiet_transformers():
            if not is_stored:
                _check_is_encoder(AutoConfig.from_pretrained(folder, **LOCAL))
            yield whole_folder(str(source))
    except (ImportError, OSError, SafetensorError, ValueError) as error:
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise InputError(f"Cannot use the encoder {source}: {cause}.") from None


def wrap_tokenizer(pretrained: Any, window: int, prompt: str = "") -> Tokenizer:
    if not pretrained.is_fast or len(pretrained) <= len(pretrained.all_special_ids) + 1:
        raise InputError("its tokenizer has no vocabulary or gives no offsets. Save a tokenizer.json beside it")
    special = SpecialIds(pretrained.pad_token_id, pretrained.mask_token_id, pretrained.unk_token_id)
    return Tokenizer(pretrained.backend_tokenizer, special, window, prompt)


def _check_is_encoder(config: Any) -> None:
    remedy = "Choose an encoder such as google-bert/bert-base-uncased"
    if config.is_encoder_decoder or hasattr(config, "num_decoder_layers"):
        raise InputError(f"it is an encoder-decoder model ({config.model_type}). {remedy}")
    if _is_decoder(config.get_text_config()):
        raise InputError(
            f"it is a decoder-only model ({config.model_type}), in which a token cannot attend to later tokens. "
            f"{remedy}"
        )


def _is_decoder(config: Any) -> bool:
    if getattr(config, "use_bidirectional_attention", False) is True or getattr(config, "is_causal", True) is False:
        return False
    name = config.model_type
    is_causal = name in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and name not in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    return bool(getattr(config, "is_decoder", False)) or (is_causal and name not in _BIDIRECTIONAL)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide its progress bars and its report of unused weights; callers check what matters in that report."""
    verbosity, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if bars:
            transformers_logging.enable_progress_bar()
