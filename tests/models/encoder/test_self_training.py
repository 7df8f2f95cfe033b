"""The recipe fast-self, on tiny encoders."""

from dataclasses import replace
from pathlib import Path

import pytest

import dialoglue
from dialoglue import Setting
from dialoglue.models.encoder.model import EncoderModel
from dialoglue.models.encoder.training import pseudo_labels, self_training
from dialoglue.results.leaderboard import groups_under
from helpers.interruptions import interrupt_after
from helpers.toy_tasks import slot_row, write_card

BRIEF = {"max_steps": 3, "validations": 1, "least_in_scope": 0, "span_threshold": 0.01}
LOGS = [f"ride to the {place} at {time}" for place in ("pier", "zoo", "mall") for time in ("one", "six")]


@pytest.fixture
def chosen(tiny_encoder, tmp_path):
    (tmp_path / "logs.txt").write_text("\n".join(LOGS))

    def arguments(*, spans=False, **changes):
        keys = {key: value for key, value in BRIEF.items() if spans or key != "span_threshold"}
        return {"encoder": tiny_encoder(), "options": keys | changes, "unlabelled_file": tmp_path / "logs.txt"}

    return arguments


@pytest.fixture
def taught(monkeypatch):
    """The pseudo-labelled rows of each round."""
    rounds, drawn = [], self_training.drawn

    def watched(kind, labelled, pseudo, *rest):
        rounds.append(pseudo)
        return drawn(kind, labelled, pseudo, *rest)

    monkeypatch.setattr(self_training, "drawn", watched)
    return rounds


def scoring(monkeypatch, *scores):
    """The validation scores before self-training and after each round."""
    left = iter(scores)
    monkeypatch.setattr(self_training.SelfTraining, "_standing", lambda _: self_training._Standing(next(left)))


def rides(**fields):
    return [
        slot_row(f"{verb} to the {place}", ("place", place), **{key: make(verb) for key, make in fields.items()})
        for verb in ("ride", "walk")
        for place in ("park", "museum")
    ]


@pytest.mark.parametrize(
    ("kind", "rows", "head"),
    [
        ("intent", None, "examples"),
        ("slots", rides(), "spans"),
        ("slots", rides(label=str), "described"),
        ("slots", rides(label=str), "linear"),
        ("multilabel", rides(labels=lambda verb: [verb, "go"]), "tokens"),
        ("parse", None, "spans"),
    ],
)
def test_each_kind_trains_on_its_own_labels(chosen, taught, monkeypatch, tmp_path, parse_card, kind, rows, head):
    scoring(monkeypatch, 1, 2)
    monkeypatch.setattr(pseudo_labels, "_PRIOR_REMOTE", 1)  # No text is left out for doubt.
    task = {"intent": "demo-intents", "parse": parse_card}.get(kind) or write_card(tmp_path, kind, rows)
    arguments = chosen(spans=bool(rows), head=head, pseudo_label_share=1)
    (run,) = dialoglue.run(task, "fast-self", **arguments, out=tmp_path)["runs"]
    assert [row.text for row in taught[0]] == LOGS and all(row.target is not None for row in taught[0])
    (only,) = run["training"]["self_training"]["rounds"]
    assert only["kept"] and run["training"]["steps"] == 3 + only["steps"] > 3
    assert run["extra_text"] == ["unlabelled", "file"] and dialoglue.load(run["dir"]).predict(LOGS[0])


@pytest.mark.parametrize(
    ("recipe", "after", "is_undone"), [("fast-self", 49, True), ("fast-self", 51, False), ("fast", 49, True)]
)
def test_a_round_that_lowers_the_validation_score_is_undone(chosen, monkeypatch, recipe, after, is_undone):
    scoring(monkeypatch, 50, after)
    model = dialoglue.fit("demo-intents", recipe, **chosen(self_training_rounds=1))
    assert model.training["self_training"]["rounds"][0]["kept"] != is_undone
    plain = dialoglue.fit("demo-intents", recipe, **chosen(self_training_rounds=0) | {"unlabelled_file": ()})
    assert (model.predict_unmarked(LOGS) == plain.predict_unmarked(LOGS)) == is_undone


def test_the_labels_of_unlabelled_rows_and_the_validation_rows_are_not_used(chosen, taught):
    task = dialoglue.load_task("demo-intents")
    train, validation = task.split("train"), task.split("validation")
    model = dialoglue.fit("demo-intents", "fast-self", **chosen())
    for rest in (train[1::2], [replace(row, target="wrong") for row in train[1::2]]):
        fresh = type(model).fitted(
            model.recipe, dialoglue.Stage(train[::2], validation, rest + validation, task.schema, 0)
        )
    assert taught[1] == taught[2] and [row.id for row in taught[1]] == [row.id for row in train[1::2]]
    assert len(fresh.seen.trained.rows_among(task.kind, train)) == len(train)


def test_the_tasks_own_text_is_screened_too(chosen, taught, make_card, tmp_path):
    def rows(*texts):
        return [{"text": f"{text} {label}", "label": label} for text in texts for label in "ab"]

    train, validation = rows("one", "two", "three", "four", "five"), rows("two", "three", "six")
    card = make_card("intent", train, validation, rows("four", "five"))
    arguments = chosen() | {"unlabelled_file": (), "unlabelled": True, "setting": Setting(shots=1), "seeds": 2}
    runs = dialoglue.run(card, "fast-self", **arguments, out=tmp_path)["runs"]
    assert taught and {row.text for rows in taught for row in rows} <= {"one a", "one b"}
    assert all(any("Left 4 rows out of the training rows" in message for message in run["warnings"]) for run in runs)


def test_texts_less_in_scope_than_the_validation_rows_are_left_out(chosen, taught, monkeypatch):
    predict = EncoderModel.predict_items
    monkeypatch.setattr(
        EncoderModel, "predict_items", lambda *given: [one | {"in_scope": 0.5} for one in predict(*given)]
    )
    guesses = self_training._guesses
    monkeypatch.setattr(
        self_training,
        "_guesses",
        lambda *given: [
            one._replace(prediction=one.prediction | {"in_scope": 0.4 if "zoo" in one.row.text else 0.6})
            for one in guesses(*given)
        ],
    )
    model = dialoglue.fit("demo-intents", "fast-self", **chosen(least_in_scope=None))
    assert [row.text for row in taught[0]] == [text for text in LOGS if "zoo" not in text]
    assert model.training["self_training"]["rounds"][0]["off_topic"] == 2


def test_a_round_trains_on_and_counts_the_texts_that_it_doubts(chosen, taught, monkeypatch):
    def doubting_all(guesses, *_):
        return [one._replace(doubt=1) for one in guesses]

    dialoglue.fit("demo-intents", "fast-self", **chosen())
    monkeypatch.setattr(self_training, "with_doubts", doubting_all)
    model = dialoglue.fit("demo-intents", "fast-self", **chosen())
    assert [row.text for row in taught[1]] == LOGS and taught[1] != taught[0]
    assert model.training["self_training"]["rounds"][0]["doubted"] == len(LOGS)


@pytest.mark.parametrize("shots", [0, 1])
def test_only_the_target_stage_of_a_transfer_self_trains(chosen, taught, tmp_path, shots):
    arguments = chosen(source_max_steps=2) | {"unlabelled": True, "setting": Setting(target="riding", shots=shots)}
    (run,) = dialoglue.run("demo-intents", "fast-self", **arguments, out=tmp_path)["runs"]
    own = {row["label"] for row in dialoglue.export("demo-intents", "test", setting=arguments["setting"])}
    assert len(taught) == 2 and {row.target for rows in taught for row in rows} <= own  # The second is the control.
    assert "unlabelled" not in run["source_stage"]["data"]


def test_folds_and_a_refit_each_self_train(chosen, taught, monkeypatch, tmp_path):
    scoring(monkeypatch, 1, 2, 1, 2, None, None)
    (run,) = dialoglue.run("demo-intents", "fast-self", **chosen(), folds=2, refit=True, out=tmp_path)["runs"]
    assert [[row.text for row in rows] for rows in taught] == [LOGS] * 3
    assert dialoglue.load(run["dir"]).recipe.options.self_training_rounds == 1


def test_a_sweep_can_ask_whether_to_self_train(chosen, taught, tmp_path):
    arguments = chosen(max_unlabelled=4) | {"sweep": {"self_training_rounds": [0, 1]}, "split": "validation"}
    outcome = dialoglue.run("demo-intents", "fast-self", **arguments, out=tmp_path)
    assert len(outcome["sweep"]) == 2 and [len(rows) for rows in taught] == [4]


@pytest.mark.parametrize("stop", [3, 7])
def test_an_interrupted_run_ends_as_an_unbroken_one(chosen, monkeypatch, tmp_path, stop):
    def run(out):
        scoring(monkeypatch, 1, 2, 3)
        arguments = chosen(self_training_rounds=2, checkpoint_seconds=0 if stop == 7 else 1000)
        return Path(dialoglue.run("demo-intents", "fast-self", **arguments, out=tmp_path / out)["runs"][0]["dir"])

    taken = interrupt_after(monkeypatch, stop)
    with pytest.raises(KeyboardInterrupt):
        run("broken")
    resumed = run("broken")
    assert len(taken) == 9
    unbroken = run("unbroken")
    for name in ("predictions.jsonl", "model/encoder/model.safetensors"):
        assert (resumed / name).read_bytes() == (unbroken / name).read_bytes()


def test_a_run_is_its_texts_and_not_their_file(chosen, tmp_path):
    def run(name, text, seed=0):
        (tmp_path / name).write_text(text)
        arguments = chosen(max_steps=1) | {"unlabelled_file": tmp_path / name, "seed": seed, "out": tmp_path / "runs"}
        return dialoglue.run("demo-intents", "fast-self", **arguments)["runs"][0]["dir"]

    assert run("a.txt", "one") == run("b.txt", "one")
    run("a.txt", "two", seed=1)
    assert [len(group) for group in groups_under([tmp_path / "runs"])] == [1, 1]
