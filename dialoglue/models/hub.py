"""Our models on the Hugging Face Hub: finding one by its name, and pushing one with its card."""

import json
from collections.abc import Callable
from pathlib import Path

from dialoglue.models.card import CARD_FILE, REQUIREMENTS_FILE, Scores, kept_of_texts, model_card, requirements
from dialoglue.models.encoder.hooks import is_hook
from dialoglue.models.saved import MODEL_FILE, SavedModel, find_saved
from dialoglue.splits.history import read_history
from dialoglue.support.documents import validate
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.escapes import markdown_text
from dialoglue.support.files import scratch_folder, write_text
from dialoglue.support.hub import GatedError, ask_hub, is_hub_name
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record

_SHARED_FAMILIES = ("encoder", "majority", "probe", "tfidf")
"""Their files are only data. A prompted model holds its rows, and names a server that gets the user's texts and key.
What another package's family does with its files is not known."""
_MODEL_FILES = [
    "encoder/*",
    "intents/*",
    "*.onnx",
    "*.safetensors",
    "terms.json",
    "tokenizer.json",
    "trained-on.json",
    "words.json",
]
"""Those of an earlier model, which must not mix with the new one's."""
_OF_A_NEW_REPOSITORY = {".gitattributes", CARD_FILE, "LICENSE"}
_PIPELINES = {"intent": "text-classification", "multilabel": "text-classification", "slots": "token-classification"}


def find_model(given: Path) -> Path:
    """Find the stored model in a folder, or download the one that `owner/name` or `owner/name@revision` names.

    Without a revision, a name that starts with a folder here, or with that of runs, is a mistyped path.
    """
    name, _, revision = given.as_posix().partition("@")
    owner = name.partition("/")[0]
    if given.exists() or not is_hub_name(name) or (not revision and (owner == "runs" or Path(owner).exists())):
        return find_saved(given)
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        file = ask_hub(f"{MODEL_FILE} of {name}", lambda: hf_hub_download(name, MODEL_FILE, revision=revision or None))
    except GatedError:
        raise
    except InputError as error:
        raise InputError(
            f"{given} holds no saved model: there is no such local folder. {error}. "
            "Check the name, and for a private model, log in with `hf auth login`."
        ) from None
    folder = Path(file).parent
    if (family := SavedModel.read(folder).recipe.model) not in _SHARED_FAMILIES:
        raise InputError(
            f"{name} is a model of the family {family}, which may call a server or run code that you have not named. "
            f"If you trust it, download it, read its {MODEL_FILE} and give its folder."
        )
    ask_hub(f"the files of {name}", lambda: snapshot_download(name, revision=folder.name))
    inform(f"Using {name}@{folder.name} from the Hugging Face Hub.")
    return folder


def push(save: Callable[[Path], None], name: str, *, private: bool, scores: Record | None, token: str | None) -> str:
    """Commit what `save` writes and its card, and give the commit's address."""
    from huggingface_hub import HfApi

    if not isinstance(name, str) or not is_hub_name(name):
        raise InputError(f"Name the repository as owner/name, not as {name!r:.100}.")
    if not isinstance(private, bool):
        raise InputError(f"private must be True or False, not {private!r:.60}.")
    shown = None if scores is None else validate(Scores, scores, "The scores must come from evaluate or from one run")
    with scratch_folder() as scratch:
        save(folder := scratch / name.partition("/")[2])
        if (saved := SavedModel.read(folder)).recipe.model not in _SHARED_FAMILIES:
            raise InputError(
                f"A model of the family {saved.recipe.model} may hold its training rows or a server's address, so it "
                f"is not pushed. The families for the Hub are {', '.join(_SHARED_FAMILIES)}."
            )
        if scores and "dir" in scores and any(stage.added or stage.removed for stage in read_history(folder) or ()):
            raise InputError(
                "These scores come from a run, and the model's intents have changed since. "
                "Score the model again with `evaluate`, and give that result."
            )
        write_text(folder / CARD_FILE, _card(folder, saved, name, shown))
        if saved.packaged:
            write_text(folder / REQUIREMENTS_FILE, requirements())
        if _prepare_repository(name, private=private, token=token):
            warn(f"{name} is public. Its files reveal this much of the training texts: {kept_of_texts(saved)}.")
        commit = ask_hub(
            name,
            lambda: HfApi(token=token).upload_folder(
                repo_id=name, folder_path=folder, commit_message="Push a dialoglue model", delete_patterns=_MODEL_FILES
            ),
            writes=True,
        )
    return str(commit.commit_url)


def _prepare_repository(name: str, *, private: bool, token: str | None) -> bool:
    """Make the repository, or check that the one there may take the model. Tell whether it is public."""
    from huggingface_hub import HfApi

    hub = HfApi(token=token)
    if not ask_hub(name, lambda: hub.repo_exists(name), writes=True):
        ask_hub(name, lambda: hub.create_repo(name, private=private), writes=True)
        return not private
    found = ask_hub(name, lambda: hub.model_info(name), writes=True)
    if private and not found.private:
        raise InputError(
            f"{name} is public, and a model gives away much of its training texts. "
            "Make the repository private, or give private=False."
        )
    files = {file.rfilename for file in found.siblings or ()} - _OF_A_NEW_REPOSITORY
    if files and MODEL_FILE not in files:
        raise InputError(
            f"{name} holds files that are not a dialoglue model ({first_few(sorted(files))}). Name a new repository."
        )
    if found.private and not private:
        inform(f"{name} is private, and stays so until you change that on the Hub.")
    return not found.private


def _card(folder: Path, saved: SavedModel, name: str, scores: Scores | None) -> str:
    """Write the card, after the metadata by which the Hub lists a model."""
    kind, encoder = saved.schema.kind, saved.recipe.options.get("encoder", "")
    metadata = {
        "library_name": "dialoglue",
        "pipeline_tag": _PIPELINES.get(kind),
        "tags": ["dialoglue", kind, *(["onnx"] if saved.packaged else [])],
        "base_model": encoder if is_hub_name(encoder) else None,
    }
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items() if value)
    use = (
        "Install dialoglue with `pip install .` in a clone of it. It is not on PyPI. Then:\n\n"
        f'```python\nimport dialoglue\n\nmodel = dialoglue.load("{name}")\nmodel.predict("A text to try")\n```'
    )
    if saved.packaged:
        use += f"\n\nIt is a package of ONNX graphs, which needs no torch and only what {REQUIREMENTS_FILE} lists."
    elif is_hook(head := saved.recipe.options.get("head")):
        use += f"\n\nIt has a head of its author's, {markdown_text(str(head))}. Give `load` that class as its `head`."
    own_tasks = [stage.task for stage in read_history(folder) or () if stage.task and saved.schema.is_user_task]
    paragraphs = scores.paragraphs() if scores else ["None were given with this model."]
    return f"---\n{header}---\n\n" + model_card(folder, use=use, scores=paragraphs, own_tasks=own_tasks[-1:])
