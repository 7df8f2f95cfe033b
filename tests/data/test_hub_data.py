"""Data sets on the Hub, with local folders in the place of its repositories."""

import json
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest

import dialoglue
from dialoglue import InputError

README = """---
configs:
- config_name: en
  data_files: [{split: train, path: en/train.parquet}, {split: test, path: en/test.parquet}]
- config_name: de
  data_files: [{split: train, path: de/train.parquet}]
---
"""
COMMIT = "ab" * 20


def write_classes(path, texts, numbers):
    """As `Dataset.to_parquet` writes a ClassLabel."""
    features = {
        "text": {"dtype": "string", "_type": "Value"},
        "label": {"names": ["stop", "go"], "_type": "ClassLabel"},
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table({"text": texts, "label": numbers}, metadata=metadata), path)
    return path


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    for revision in ("main", "refs/pr/1"):
        for config in ("en", "de"):
            (root / revision / config).mkdir(parents=True)
        (root / revision / "README.md").write_text(README)
        write_classes(root / revision / "en" / "train.parquet", ["halt", "hm", revision], [0, -1, 1])
        write_classes(root / revision / "en" / "test.parquet", ["secret"], [-1])
        named = pyarrow.table({"text": ["los"], "label": [1], "label_text": ["go"]})
        pyarrow.parquet.write_table(named, root / revision / "de" / "train.parquet")
    return root


@pytest.fixture
def hub(repositories, monkeypatch):
    import datasets

    load, configs = datasets.load_dataset, datasets.get_dataset_config_names

    def load_locally(_, *config, revision="main"):
        return load(str(repositories / revision), *config, cache_dir=str(repositories / "cache"))

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets, "load_dataset", load_locally)
    monkeypatch.setattr(
        datasets, "get_dataset_config_names", lambda _, revision="main": configs(str(repositories / revision))
    )
    return datasets


def pairs(name):
    task = dialoglue.load_task(name)
    return [(row.text, row.target) for split in ("train", "validation", "test") for row in task.split(split)]


@pytest.mark.parametrize("name", ["someone/orders:en@refs/pr/1", "someone/orders@refs/pr/1:en"])
def test_a_revision_is_read_without_its_unlabelled_rows(hub, caplog, name):
    assert pairs(name) == [("halt", "stop"), ("refs/pr/1", "go")]
    assert caplog.text.count("left out 1 row with -1 for no label") == 2
    assert dialoglue.load_task(name).name == "orders:en"


def test_label_text_names_the_classes(hub):
    assert pairs("someone/orders:de") == [("los", "go")]


@pytest.mark.parametrize(
    ("name", "fault"), [("someone/orders", "several configs"), ("someone/orders:fr", "no config 'fr'")]
)
def test_the_configs_are_listed(hub, name, fault):
    with pytest.raises(InputError, match=f"{fault}. Name one, as in someone/orders:en. Choose from: en, de"):
        pairs(name)


def test_a_cached_copy_does_not_pass_for_another_revision(hub, monkeypatch):
    loaded = hub.load_dataset("someone/orders", "de")
    monkeypatch.setattr(hub, "load_dataset", lambda *_, revision: loaded)
    monkeypatch.setattr(hub.Dataset, "cache_files", [{"filename": f"orders/de/0.0.0/{COMMIT}/train.arrow"}])

    def dataset_info(self, name, revision, timeout):
        return SimpleNamespace(sha={"v1": COMMIT, "v2": "cd" * 20}[revision])

    monkeypatch.setattr("huggingface_hub.HfApi.dataset_info", dataset_info)
    assert pairs("someone/orders:de@v1") == pairs(f"someone/orders:de@{COMMIT[:7]}") == [("los", "go")]
    for revision in ("v2", "unreachable"):
        with pytest.raises(InputError, match=f"does not confirm .* its revision {revision}"):
            pairs(f"someone/orders:de@{revision}")


def test_a_parquet_file_has_its_class_names(tmp_path):
    assert pairs(write_classes(tmp_path / "a.parquet", ["halt", "hm"], [0, -1])) == [("halt", "stop")]
    with pytest.raises(InputError, match="row 1: the class 2 has no name"):
        pairs(write_classes(tmp_path / "a.parquet", ["halt"], [2]))
