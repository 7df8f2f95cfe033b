"""The files of Hugging Face models. What is in the local cache is used without any request."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from dialoglue.support.errors import InputError
from dialoglue.support.files import cache_home, digest, file_digest, read_json, write_text
from dialoglue.support.notices import inform
from dialoglue.support.retries import with_retries

T = TypeVar("T")
MODULES_FILE, PROMPTS_FILE, POOLING_FILE = "modules.json", "config_sentence_transformers.json", "1_Pooling/config.json"
"""What sentence-transformers adds to an encoder."""
MODULE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
"""In the folder of a module such as Dense."""
_MODULE_FOLDERS = ("*Pooling", "*Dense", "*LayerNorm")
_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", MODULES_FILE, PROMPTS_FILE)
_VOCABULARIES = (
    ("vocab.txt", "bpe.codes"),  # BERTweet's and PhoBERT's tokenizers do not read the tokenizer.json beside them.
    ("tokenizer.json",),
    ("vocab.txt",),
    ("vocab.json", "merges.txt"),
    *((f"{name}.model",) for name in ("spm", "spiece", "sentencepiece.bpe", "sentencepiece", "tokenizer")),
)
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
"""In the order in which transformers prefers them."""
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class GatedError(InputError):
    """The model is there, and its owner has not let this user have it."""


def is_hub_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def hub_file(model: str, name: str, revision: str | None = None) -> Path:
    """Find or download a model's file.

    A cached copy wins, so that finished work needs no network and keeps its revision.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def find() -> Path:
        cached = try_to_load_from_cache(model, name, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name, revision=revision))

    return ask_hub(f"{name} of {model!r}", find)


def encoder_revision(encoder: str) -> str:
    """Give what pins an encoder's weights: a Hub commit, or the digest of a folder's files."""
    folder = configured_folder(encoder)
    if not Path(encoder).is_dir():
        return folder.name
    of_modules = (file for pattern in _MODULE_FOLDERS for file in folder.glob(f"{pattern}/*"))
    files = [file for file in (*folder.iterdir(), *of_modules) if file.is_file()]
    return digest({file.relative_to(folder).as_posix(): file_digest(file) for file in files})


def configured_folder(encoder: str) -> Path:
    """Find the encoder's own folder, or its snapshot in the cache, which may hold no more than config.json."""
    folder = Path(encoder)
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} has no config.json. An encoder folder is one written by save_pretrained.")
        return folder
    try:
        return hub_file(encoder, "config.json").parent
    except GatedError:
        raise
    except InputError as error:
        raise InputError(
            f"{error}. There is no such folder either. Check the encoder's name; without internet, pass a folder to "
            "`encoder=`."
        ) from None


def whole_folder(encoder: str) -> Path:
    """Give a folder with the tokenizer and the weights too.

    Given a Hub id, transformers would ask the Hub every time.
    """
    folder = configured_folder(encoder)
    if not Path(encoder).is_dir() and not _is_whole(folder):
        _download(encoder, folder)
    return folder


def is_absent(model: str, name: str, revision: str) -> bool:
    """Tell, without a request, whether this revision of the model is known not to have the file."""
    from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache  # Both are in its documented interface.

    if try_to_load_from_cache(model, name, revision=revision) is _CACHED_NO_EXIST:
        return True
    return _absence_note(model, name, revision).exists()


def may_lack_modules(model: str, snapshot: Path) -> bool:
    """Tell whether nothing says if the Hub has sentence-transformers files for it, as another library cached it."""
    return not (snapshot / MODULES_FILE).exists() and not is_absent(model, MODULES_FILE, snapshot.name)


def fetch_modules(model: str, snapshot: Path) -> None:
    """Get the sentence-transformers files of a cached model, or note that it has none."""
    try:
        _download_settings(model, snapshot, ask_hub(f"the files of {model!r}", partial(_listing, model, snapshot.name)))
    except InputError as error:
        raise InputError(
            f"it is cached without the files that say how to pool its vectors. {error}. Try again with internet, or if "
            f"it is not a sentence encoder, give `encoder='{snapshot}'`"
        ) from None


def module_file(encoder: str, folder: Path, module: str, names: Sequence[str]) -> Path:
    """Find the first of these files that a sentence encoder's module has, and download it if need be."""
    paths = [PurePosixPath(module, name).as_posix() for name in names]
    if present := [folder / path for path in paths if (folder / path).exists()]:
        return present[0]
    if Path(encoder).is_dir():
        raise InputError(f"it lacks the file {paths[0]}")
    for path in paths[:-1]:
        with suppress(InputError):
            return hub_file(encoder, path, folder.name)
    return hub_file(encoder, paths[-1], folder.name)


def _note_absence(model: str, name: str, revision: str) -> None:
    """Record that the revision lacks a file, by asking for it: huggingface_hub caches the refusal.

    It does so only if the refusal names its commit. A mirror's may not, and then the note goes in dialoglue's cache.
    """
    with suppress(InputError):
        hub_file(model, name, revision)
    if not is_absent(model, name, revision):
        write_text(_absence_note(model, name, revision), f"{model} has no {name} at {revision}.\n")


def _absence_note(model: str, name: str, revision: str) -> Path:
    return cache_home() / "hub" / f"{digest([model, name, revision])[:32]}.absent"


def _is_whole(folder: Path) -> bool:
    present = {file.name for file in folder.iterdir() if file.exists()}
    weights = next((name for name in _WEIGHTS if name in present), None)
    return weights is not None and present >= set(_shards(folder / weights)) and bool(_vocabulary(present))


def _vocabulary(names: Collection[str]) -> tuple[str, ...]:
    return next((group for group in _VOCABULARIES if all(name in names for name in group)), ())


def _shards(weights: Path) -> list[str]:
    return sorted(set(read_json(weights)["weight_map"].values())) if weights.suffix == ".json" else []


def _download(model: str, snapshot: Path) -> None:
    """Download a model's settings, tokenizer and weights.

    The weights come last, so a download that was cut short never counts as whole.
    """
    names = ask_hub(f"the files of {model!r}", partial(_listing, model, snapshot.name))
    weights = next((name for name in _WEIGHTS if name in names), None)
    if weights is None or not _vocabulary(names):
        raise InputError(f"it has no {'PyTorch weights' if weights is None else 'tokenizer'} on the Hub")
    fetch = partial(hub_file, model, revision=snapshot.name)
    _download_settings(model, snapshot, names)
    for name in _vocabulary(names):
        fetch(name)
    for shard in _shards(fetch(weights)):
        fetch(shard)


def _download_settings(model: str, snapshot: Path, names: Sequence[str]) -> None:
    """Download the small files beside the weights.

    The list of modules comes last, since it shows that the others are there.
    """
    for name in sorted(names, key=lambda name: name == MODULES_FILE):
        if name in _SETTINGS or name == POOLING_FILE:
            hub_file(model, name, snapshot.name)
    if MODULES_FILE not in names:
        _note_absence(model, MODULES_FILE, snapshot.name)


def _listing(model: str, revision: str) -> list[str]:
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    hub = HfApi()
    try:
        return hub.list_repo_files(model, revision=revision)
    except HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
    # Some mirrors serve files and no listing.
    usual = (*_SETTINGS, POOLING_FILE, *chain.from_iterable(_VOCABULARIES), *_WEIGHTS)
    return [name for name in usual if hub.file_exists(model, name, revision=revision)]


def ask_hub(what: str, request: Callable[[], T], *, writes: bool = False) -> T:
    """Make a request with retries, and word its failure.

    huggingface_hub repeats its look-up of a file, but neither a listing nor a download that is met by a 5xx.
    """
    from huggingface_hub.errors import GatedRepoError

    def announce(error: Any, seconds: float) -> None:
        status = error.response.status_code
        inform(f"The Hugging Face Hub gave status {status} for {what}. Trying again in {seconds:.0f} s.")

    try:
        return with_retries(request, announce)
    except ModuleNotFoundError:
        raise
    except GatedRepoError:
        raise GatedError(
            f"Cannot get {what}: the model is gated. Ask for access on its page of the Hugging Face Hub, and log in "
            "with `hf auth login` or set HF_TOKEN"
        ) from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        cause = str(error).strip().split("\n")[0]
        if writes:
            raise InputError(
                f"Cannot push to {what} on the Hugging Face Hub ({cause}). It needs a token that may write there: "
                "log in with `hf auth login` or set HF_TOKEN."
            ) from None
        raise InputError(f"Cannot get {what} from the Hugging Face Hub ({cause})") from None
