"""Copies of scored rows are left out of training, and counted."""

import hashlib
from pathlib import Path

import pytest

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.leakage.screening import scored_rows
from dialoglue.models.recipes import resolve_recipe
from dialoglue.runs.job import Job
from dialoglue.splits import Selection
from helpers.toy_tasks import dialogue, parse_row, slot_row, write_lines

QUICK = {"epochs": 1, "min_steps": 0}
BRIEF = {"max_steps": 1, "mlm_head_steps": 1}
ROW_OF = {
    "intent": lambda text, n: {"text": text, "label": "ab"[n % 2]},
    "multilabel": lambda text, n: {"text": text, "labels": ["a", "b"][: 1 + n % 2]},
    "slots": lambda text, n: slot_row(text, ("what", text.split()[0])),
    "parse": lambda text, n: parse_row(f"[IN:{'AB'[n % 2]} {text} ]"),
    "state": lambda text, n: {"dialogue": f"d{n}", "turn": 0, "text": text, "state": {"what": "ab"[n % 2]}},
    "classification": lambda text, n: {"text": "the premise", "text_pair": text, "label": "ab"[n % 2]},
    "regression": lambda text, n: {"text": text, "score": n % 2},
    "choice": lambda text, n: {"text": text, "choices": ["a", "b"], "answer": "ab"[n % 2]},
}


def texts(name, count=4):
    return [f"{name} text number {number}" for number in range(count)]


def retyped(originals):
    return [f"{text.upper()}?" for text in originals]


def rows(said, kind="intent"):
    return [ROW_OF[kind](text, number) for number, text in enumerate(said)]


@pytest.fixture
def task(make_card):
    def make(train=(), validation=(), name="mine", kind="intent", extra=""):
        own = {split: texts(f"{name} {split}") for split in ("train", "validation", "test")}
        splits = [*own["train"], *train], [*own["validation"], *validation], own["test"]
        return make_card(kind, *(rows(split, kind) for split in splits), name=name, extra=extra)

    return make


@pytest.fixture
def spy():
    """A model that notes the texts of each training."""

    class Spy:
        stages = []  # noqa: RUF012

        def __init__(self, size=1):
            self.size = size

        def fit(self, train, validation, unlabelled=(), **others):
            self.stages.append([[row.text for row in part] for part in (train, validation, unlabelled)])

        def predict(self, examples):
            return [{"label": "a"}] * len(examples)

    return Spy


TEST = texts("mine test")


def counts(run):
    return run["leaked_rows"], run["left_out_of_training"], run["rows"]


@pytest.mark.parametrize("kind", ROW_OF)
def test_a_training_file_loses_its_copies_of_test_rows(cli, task, kind):
    card = task(train=retyped(TEST[:2]), kind=kind)
    (run,) = dialoglue.run(card, "majority")["runs"]
    assert (counts(run), run["data"]["train"]["rows"], "leaked" in run["signature"]) == ((2, 2, 4), 4, False)
    assert len(dialoglue.export(card, "train")) == 4
    assert dialoglue.evaluate(dialoglue.fit(card, "majority"), card)["seen_rows"] == 0


def test_the_score_is_that_of_the_clean_files_and_the_terminal_has_the_count(cli, task):
    clean = cli("run", task(), "--model", "tfidf", "--out", "clean", "--json").json["runs"][0]
    card = task(train=retyped(TEST) * 2)
    assert "copies of held-out rows: 8 rows" in cli("run", card, "--model", "tfidf").out
    leaky = cli("run", card, "--model", "tfidf", "--json").json["runs"][0]
    assert (leaky["metrics"], counts(leaky), counts(clean)) == (clean["metrics"], (4, 8, 4), (0, 0, 4))
    assert "Left 8 rows out" in cli("export", card, "--split", "train").err


def test_shots_are_drawn_from_the_rows_that_are_left(task):
    card = task(train=retyped(TEST) * 5)
    for source in (None, task(name="other")):
        shots = dialoglue.export(card, "train", setting=Setting(shots=2, source=source))
        assert [row["text"] for row in shots] == texts("mine train")


def test_validation_rows_lose_their_copies_of_training_and_test_rows_in_every_verb(cli, task, spy):
    card = task(train=retyped(texts("mine validation", 2)), validation=retyped(TEST[:1]))
    on_test, on_validation = (dialoglue.run(card, spy, split=split)["runs"][0] for split in ("test", "validation"))
    kept = texts("mine validation")[2:]
    assert [(len(train), validation) for train, validation, _ in spy.stages] == [(6, kept)] * 2
    assert (counts(on_test), on_validation["rows"]) == ((1, 3, 4), 2)
    exported = dialoglue.export(card, "validation")
    assert [row["text"] for row in exported] == list(dialoglue.to_datasets(card)["validation"]["text"]) == kept
    whole = [{"id": row.id, "label": "a"} for row in dialoglue.load_task(card).split("validation")]
    for predictions in (exported, whole, on_validation["dir"]):
        assert dialoglue.score(card, predictions, split="validation")["rows"] == 2


def test_a_training_file_that_holds_all_validation_rows_loses_them(cli, task, spy):
    card = task(train=retyped(texts("mine validation")))
    assert [row["text"] for row in dialoglue.export(card, "train")] == texts("mine train")
    assert counts(dialoglue.run(card, spy, split="validation")["runs"][0]) == (4, 4, 4)


def test_no_test_row_chooses_a_sweeps_winner(cli, task, spy):
    outcome = dialoglue.run(task(validation=retyped(TEST[:2])), spy, sweep={"size": [1, 2]})
    trial = Path(outcome["sweep"][0]["dirs"][0], "predictions.jsonl").read_text()
    assert (len(trial.splitlines()), "TEST" in trial) == (4, False)


def test_a_task_whose_training_rows_are_all_test_rows_is_refused(cli, make_card):
    card = make_card("intent", rows(retyped(TEST)), rows(texts("other")), rows(TEST))
    outcome = cli("run", card, "--model", "tfidf")
    assert (outcome.code, "none is left to train on" in " ".join(outcome.err.split())) == (2, True)


def test_a_benchmark_keeps_its_repeats(cli, task):
    card = task(train=TEST[:2], validation=TEST[2:3], extra="published = true")
    (run,) = dialoglue.run(card, "tfidf")["runs"]
    assert (counts(run), run["data"]["train"]["rows"]) == ((0, 0, 4), 6)
    assert dialoglue.evaluate(run["dir"], card)["metrics"] == run["metrics"]


def test_a_reply_is_a_copy_only_in_answer_to_the_same_slots(make_card):
    def seven(slot):
        return slot_row("7", (slot, "7"), requested=[slot])

    card = make_card("slots", [seven("people"), seven("time")], [slot_row("hello")], [seven("time")])
    assert [row["requested"] for row in dialoglue.export(card, "train")] == [["people"]]


def test_a_pair_is_a_copy_with_both_texts_and_a_question_with_its_choices_in_any_order(make_card):
    pairs = [{"text": "one", "text_pair": second, "label": "a"} for second in ("two", "three", "four")]
    card = make_card("classification", pairs[:2], pairs[2:], pairs[:1])
    assert [row["text_pair"] for row in dialoglue.export(card, "train")] == ["three"]
    questions = [{"text": "which", "choices": list(choices), "answer": "a"} for choices in ("ab", "ac", "ad", "ba")]
    card = make_card("choice", questions[:2], questions[2:3], questions[3:])
    assert [row["choices"] for row in dialoglue.export(card, "train")] == [["a", "c"]]


def test_a_dialogue_goes_whole_and_not_for_a_greeting_or_a_yes(make_card):
    def turns(name, *said):
        return [{"dialogue": name, "turn": turn, "text": text, "state": {}} for turn, text in enumerate(said)]

    tested = "hello", "I need a red bike", "yes", "at noon", "yes", "two people", "no", "thanks"
    train = [
        *turns("copy", *retyped(tested)),
        *turns("cut", *tested[:2]),
        *turns("branch", *tested[:3], "at one", "no", "three people", "yes", "bye"),
        *turns("other", "hello", "I need a blue bike", "yes", "thanks"),
        *turns("greeting", "hello"),
    ]
    card = make_card("state", train, turns("v", "good day"), turns("t", *tested))
    assert {row["dialogue"] for row in dialoglue.export(card, "train")} == {"branch", "other", "greeting"}


def test_other_domains_lose_their_copies_of_the_targets_test_rows(cli, make_card, spy):
    def of(domain, said):
        return [row | {"domain": domain, "label": domain + row["label"]} for row in rows(said)]

    train = [*of("bus", [*texts("bus"), *retyped(TEST[:1])]), *of("inn", [*texts("inn"), *retyped(TEST[1:2])])]
    card = make_card("intent", train, of("bus", texts("check")), of("inn", TEST))
    (run,) = dialoglue.run(card, spy, setting=Setting(target="inn", shots=2))["runs"]
    assert ([stage[0] for stage in spy.stages[:2]], counts(run)) == ([texts("bus"), texts("inn")], (2, 2, 4))


@pytest.mark.parametrize("folds", [None, 2])
def test_a_source_loses_its_copies(cli, task, spy, folds):
    source = task(train=retyped(TEST[:2]), validation=retyped(TEST[2:3]), name="archive")
    (run,) = dialoglue.run(task(), spy, setting=Setting(source=source), folds=folds)["runs"]
    assert (spy.stages[0][:2], counts(run)[:2]) == ([texts("archive train"), texts("archive validation")], (3, 3))
    assert len(dialoglue.export(task(), "source", setting=Setting(source=source))) == 4


def test_a_source_loses_the_rows_that_a_few_shot_setting_holds_back(cli, task, spy):
    source = task(train=retyped(texts("mine train")), name="archive")
    for shots in (1, None):
        spy.stages.clear()
        (run,) = dialoglue.run(task(), spy, setting=Setting(shots=shots, source=source))["runs"]
        assert (len(spy.stages[0][0]), counts(run)) == ((4, (0, 4, 4)) if shots else (8, (0, 0, 4)))


def test_a_source_of_copies_alone_is_not_trained_on(cli, task, make_card, spy):
    source = make_card("intent", rows(TEST), rows(texts("b")), rows(texts("c")), name="archive")
    (run,) = dialoglue.run(task(), spy, setting=Setting(source=source))["runs"]
    assert ([stage[0] for stage in spy.stages], counts(run)) == ([texts("mine train")], (4, 4, 4))
    with pytest.raises(InputError, match="nothing is left to train on"):
        dialoglue.run(task(), spy, setting=Setting(shots=0, source=source))


@pytest.mark.parametrize("kind", ["intent", "slots", "state"])
def test_a_multitask_partner_of_any_kind_loses_its_copies(cli, task, tiny_encoder, kind):
    card, partner = task(), task(train=retyped(TEST[:2]), name="partner", kind=kind)
    mine, other = dialoglue.run([card, partner], multitask=True, encoder=tiny_encoder(), options=QUICK)["runs"]
    assert (counts(mine), counts(other), other["data"]["train"]["rows"]) == ((2, 2, 4), (0, 2, 4), 4)
    assert dialoglue.evaluate(mine["dir"], card)["seen_rows"] == 0


def test_logs_lose_their_copies(cli, task, spy):
    Path("logs.txt").write_text("\n".join(["something new", *retyped(TEST[:3])]))
    (run,) = dialoglue.run(task(), spy, unlabelled_file="logs.txt")["runs"]
    assert (spy.stages[0][2], counts(run)) == (["something new"], (3, 3, 4))


def test_pretraining_reads_no_test_row_of_the_tasks_that_it_is_given(cli, task, tiny_encoder):
    card, other = task(train=retyped(TEST[:1])), task(train=retyped(TEST[1:2]), name="other")
    Path("chat.txt").write_text("\n".join(["something new", *retyped(TEST[2:])]))
    record = dialoglue.pretrain([card, other], text="chat.txt", out="adapted", encoder=tiny_encoder(), options=BRIEF)
    assert [entry["rows"] for entry in record["seen"]] == [4, 4, 1]
    assert counts(dialoglue.run(card, "probe", encoder="adapted")["runs"][0]) == (1, 1, 4)


def folds_of(path, said):
    write_lines(path, [{"text": text, "label": "ab"[int(text.rstrip("?")[-1]) % 2]} for text in said])
    task = dialoglue.load_task(path)
    return [{row.text for row in scored_rows(Selection(task, split="all", folds=3, fold=fold))} for fold in range(3)]


def test_copies_with_other_punctuation_share_a_fold_and_move_no_other_row(tmp_path):
    plain = folds_of(tmp_path / "plain.jsonl", texts("some", 30))
    doubled = folds_of(tmp_path / "doubled.jsonl", [text + end for text in texts("some", 30) for end in ("", "?")])
    assert doubled == [{text + end for text in fold for end in ("", "?")} for fold in plain]
    assert hashlib.sha256(repr(list(map(sorted, plain))).encode()).hexdigest()[:12] == "7c189776879f"


def test_a_model_never_gets_the_rows_that_stand_in_for_hidden_test_labels(make_card, tmp_path):
    class Peeker:
        def fit(self, train, validation, **others):
            given.extend([*train, *validation])

        def predict(self, examples):
            return [{"label": "a"}] * len(examples)

    given, card = [], make_card("intent", [{"text": "one", "label": "a"}, {"text": "two", "label": "b"}])
    card.write_text(card.read_text().replace('["toy-test.jsonl"]', '["toy-test.jsonl"]\ntest.hidden = true'))
    for split in ("test", "validation"):
        assert dialoglue.run(card, Peeker, split=split, out=tmp_path)["runs"][0]["split"] == "validation"
    assert {row.id.partition("-")[0] for row in given} == {"train"}


def test_no_target_of_a_card_is_in_the_source_of_a_tracker(make_card):
    rows = [
        *dialogue("hotel", {"hotel-area": "north"}),
        *dialogue("taxi", {"taxi-to": "zoo"}),
        *dialogue("both", {"taxi-to": "zoo", "hotel-area": "east"}),
        *dialogue("all", {"taxi-to": "zoo", "hotel-area": "east", "train-day": "monday"}),
    ]
    card, setting = make_card("state", rows, extra='transfer.targets = ["hotel", "taxi"]'), Setting(target="hotel")
    source = dialoglue.export(card, "source", setting=setting)
    assert [(row["dialogue"], row["state"]) for row in source] == [("all", {"train-day": "monday"})]
    whole = [row for row in dialoglue.export(card) if row["dialogue"] != "taxi"]
    assert dialoglue.score(card, whole, setting=setting)["metrics"]["joint_goal_accuracy"] == 100


@pytest.mark.parametrize("folds", [None, 2])
def test_a_jobs_getters_are_silent_and_its_run_gives_each_note_once(task, tmp_path, caplog, folds):
    card, setting = task(train=retyped(TEST[:2])), Setting(shots=9, source=task(train=TEST, name="other"))
    selection = Selection(dialoglue.load_task(card), setting, split="all" if folds else "test", folds=folds)
    caplog.clear()
    notes = Job(selection, resolve_recipe("majority", "intent")).leakage.notes.warnings
    assert not caplog.records
    assert any("`shots=9` asks for more" in note for note in notes)
    assert folds or any("Left 2 rows out of the training rows" in note for note in notes)
    (run,) = dialoglue.run(card, "majority", setting=setting, folds=folds, out=tmp_path / "runs")["runs"]
    assert [(caplog.messages.count(note), note in run["warnings"]) for note in notes] == [(1, True)] * len(notes)


def test_a_new_selection_reads_a_changed_source_again(task):
    mine, setting = dialoglue.load_task(task()), Setting(source=task(name="other"))
    assert len(scored_rows(Selection(mine, setting, split="source"))) == 4
    task(train=["one more text"], name="other")
    assert len(scored_rows(Selection(mine, setting, split="source"))) == 5
