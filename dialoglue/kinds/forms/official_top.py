"""DialoGLUE's official form of a TOP tree: the root intent and a tag for each word piece."""

from collections.abc import Container

from dialoglue.kinds.forms.official_slots import Pieces
from dialoglue.types.trees import Tree, flatten


def official_tags(tree: Tree, pieces: Pieces, known_tags: Container[str]) -> list[str | list[str]]:
    tags: list[str] = []
    for word, (opens, path) in zip(tree.words, flatten(tree), strict=True):
        count = 0 if word == ":" else len(pieces(word))
        name = "_".join(path).replace(":", "_")
        first = f"{'B' if opens else 'I'}-{name}" if path else "O"
        later = f"I-{name}" if f"I-{name}" in known_tags else first
        tags += [first, *[later] * (count - 1)][:count]
    return [tree.root.replace(":", "_"), tags]
