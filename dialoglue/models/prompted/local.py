"""A Hugging Face model that runs in this process."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

from dialoglue.models.encoder.hardware import choose_device
from dialoglue.models.encoder.loading import LOCAL, quiet_transformers
from dialoglue.models.prompted.exchange import Received, Reply, Request
from dialoglue.models.prompted.failures import SHORTER_PROMPT
from dialoglue.models.prompted.options import PromptOptions
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.hub import hub_file, is_absent, whole_folder
from dialoglue.types import Record

Ids = list[int]
_RELATIVE_CONTEXT = 2048
"""For a model without a table of positions. Flan-T5 was tuned on inputs of this length."""
_BATCH_TOKENS = 4096
_SPECIAL_TOKENS = ("bos_token_id", "eos_token_id", "decoder_start_token_id", "forced_bos_token_id")
_CHAT_FILES = ("chat_template.jinja", "generation_config.json")


class LocalModel:
    """It decodes greedily."""

    counts_exactly = True

    def __init__(self, options: PromptOptions) -> None:
        self._options = options

    def identity(self, request: Request) -> Record:
        options = self._options
        return {
            "revision": options.revision,
            "prompt": request.prompt,
            "choices": request.choices,
            "reply_tokens": options.reply_tokens,
        }

    def count_tokens(self, request: Request) -> int:
        return len(self._ids(request))

    def complete(self, requests: Sequence[Request], received: Received) -> None:
        """Reply to the longest prompt first, so that one over the limit is refused before any work is done."""
        waiting = sorted(((self._ids(request), request) for request in requests), key=lambda pair: len(pair[0]))
        self._check_length(*waiting[-1])
        while waiting:
            size = min(self._options.workers, max(_BATCH_TOKENS // len(waiting[-1][0]), 1))
            prompts, batch = zip(*waiting[-size:], strict=True)
            del waiting[-size:]
            with quiet_transformers():
                replies = self._generate(prompts, batch)
            for request, reply in zip(batch, replies, strict=True):
                received(request, reply)

    def _generate(self, prompts: Sequence[Ids], requests: Sequence[Request]) -> list[Reply]:
        model, tokenizer, ends = self._model, self._tokenizer, self._ends
        started = time.monotonic()
        inputs = tokenizer.pad({"input_ids": list(prompts)}, return_tensors="pt").to(model.device)
        start = 1 if self._config.is_encoder_decoder else inputs["input_ids"].shape[1]
        choices = [self._spelt(request.choices) for request in requests]
        settings = GenerationConfig(
            max_new_tokens=self._options.reply_tokens,
            do_sample=False,
            num_beams=1,
            eos_token_id=ends,
            pad_token_id=tokenizer.pad_token_id,
        )
        with torch.inference_mode():
            held = self._held_to(choices, start) if any(choices) else None
            outputs = model.generate(**inputs, generation_config=settings, prefix_allowed_tokens_fn=held)
        seconds, replies = (time.monotonic() - started) / len(prompts), []
        for prompt, own, output in zip(prompts, choices, outputs[:, start:].tolist(), strict=True):
            end = next((place for place, token in enumerate(output) if token in ends), None)
            replies.append(
                Reply(
                    text=own.get(tuple(output[:end])) or tokenizer.decode(output[:end], skip_special_tokens=True),
                    is_cut_off=end is None,
                    is_structured=bool(own),
                    tokens_in=len(prompt),
                    tokens_out=len(output[:end]),
                    seconds=seconds,
                )
            )
        return replies

    def _spelt(self, choices: Sequence[str]) -> dict[tuple[int, ...], str]:
        """Map each choice's tokens to it, or give none if the vocabulary cannot tell them apart."""
        gap = "" if self._config.is_encoder_decoder or self._tokenizer.chat_template else " "
        spelt = {tuple(self._tokenizer.encode(gap + choice, add_special_tokens=False)): choice for choice in choices}
        return spelt if len(spelt) == len(choices) else {}

    def _held_to(self, choices: Sequence[dict[tuple[int, ...], str]], start: int) -> Callable[[int, Any], Ids]:
        def allowed(row: int, tokens: Any) -> Ids:
            if not choices[row]:
                return list(range(len(self._tokenizer)))
            said = tuple(tokens[start:].tolist())
            following = {(*ids, self._ends[0])[len(said)] for ids in choices[row] if ids[: len(said)] == said}
            return sorted(following) or self._ends

        return allowed

    def _ids(self, request: Request) -> Ids:
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return tokenizer.encode(request.prompt, split_special_tokens=True, verbose=False)
        chat = [{"role": "user", "content": request.prompt}]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False, enable_thinking=False)
        return tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def _check_length(self, ids: Ids, request: Request) -> None:
        options, config = self._options, self._config
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        limit = min(filter(None, [positions, options.context_tokens]), default=_RELATIVE_CONTEXT)
        reply = 0 if config.is_encoder_decoder else options.reply_tokens
        if len(ids) + reply > limit:
            message = f"The prompt for the row {request.row} has {len(ids):,} tokens"
            if reply:
                message += f" and its reply may have {reply:,}"
            message += f", which is over the context length of {options.name}, {limit:,}. {SHORTER_PROMPT}"
            if limit != positions:
                message += " Or raise `options['context_tokens']`."
            raise InputError(message)

    @cached_property
    def _folder(self) -> Path:
        name = self._options.name
        folder = self._opened(lambda: whole_folder(name))
        for file in () if Path(name).is_dir() else _CHAT_FILES:
            if not is_absent(name, file, folder.name):
                with suppress(InputError):  # Not every model has them.
                    hub_file(name, file, folder.name)
        return folder

    @cached_property
    def _config(self) -> Any:
        return self._opened(lambda: AutoConfig.from_pretrained(self._folder, **LOCAL))

    @cached_property
    def _tokenizer(self) -> Any:
        side = "right" if self._config.is_encoder_decoder else "left"
        tokenizer = self._opened(lambda: AutoTokenizer.from_pretrained(self._folder, padding_side=side, **LOCAL))
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer

    @cached_property
    def _model(self) -> Any:
        device = choose_device()
        loader = AutoModelForSeq2SeqLM if self._config.is_encoder_decoder else AutoModelForCausalLM

        def load() -> Any:
            dtype = torch.float32 if device.type == "cpu" else "auto"
            model, loading = loader.from_pretrained(self._folder, dtype=dtype, output_loading_info=True, **LOCAL)
            if missing := sorted(loading["missing_keys"]):
                raise InputError(f"its checkpoint lacks the weights {first_few(missing)}")
            # A checkpoint's own penalties and least length would fill in whatever our settings leave unset.
            model.generation_config = GenerationConfig(
                **{name: getattr(model.generation_config, name) for name in _SPECIAL_TOKENS}
            )
            return model.to(device).eval()

        return self._opened(load)

    @cached_property
    def _ends(self) -> Ids:
        """List the tokens that end a reply."""
        own = self._model.generation_config.eos_token_id
        ends = [self._tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])]
        if not (known := [token for token in dict.fromkeys(ends) if token is not None]):
            raise InputError(f"{self._options.name} writes no text. Choose a model such as google/flan-t5-base.")
        return known

    def _opened(self, load: Callable[[], Any]) -> Any:
        try:
            with quiet_transformers():
                return load()
        except (ImportError, OSError, SafetensorError, ValueError) as error:
            cause = str(error).strip().split("\n")[0].rstrip(".")
            if cause.startswith("Cannot use"):
                raise
            raise InputError(
                f"Cannot use {self._options.name} as a language model: {cause}. Choose one such as google/flan-t5-base."
            ) from None
