"""A small file to download, and a card that names it."""

import hashlib

CONTENT = b"text,label\nhello there,greet\nsee you,leave\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


def card_for(folder, url):
    splits = "".join(f'{split}.files = ["rows.csv"]\n' for split in ("train", "validation", "test"))
    card = (
        f'kind = "intent"\nreader = "csv"\nbase_url = "{url}/"\n[splits]\n{splits}[checksums]\n"rows.csv" = "{SHA256}"'
    )
    (folder / "remote.toml").write_text(card)
    return folder / "remote.toml"
