"""An agent's logs as gold, and the values of their arguments."""

import json

import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.kinds import KINDS
from dialoglue.kinds.explanation import explain
from dialoglue.types.typed_values import places_of_typed, same_value
from helpers.calls import assistant, call, counts, user
from helpers.data_files import save
from helpers.toy_tasks import write_lines

RENT = call("rent", count=2, day="2031-05-04")
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "secret"}
REFUND = {
    "type": "function",
    "function": {"name": "refund", "description": "Pay back", "parameters": {"type": "object"}},
}
LOGS = [
    {
        "id": "a",
        "tools": [REFUND],
        "messages": [
            {"role": "system", "content": "Be brief."},
            user("Two bikes for [tomorrow](date)"),
            *(assistant(RENT), RESULT, assistant(call("pay", card=True)), RESULT, assistant(content="Booked.")),
            user("Thanks"),
            assistant(content="Bye."),
            user("Wait"),
        ],
    },
    {
        "id": "b",
        "messages": [user("Rain in Oslo or Bern?"), assistant(call("rain", city="Oslo"), call("rain", city="Bern"))],
    },
]
RIGHT = {"a:0": [call("pay", card="yes"), RENT], "a:1": [], "b": [call("rain", city="Bern"), call("rain", city="Oslo")]}


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    write_lines(tmp_path / "logs" / "test.jsonl", LOGS)
    return tmp_path / "logs"


def scored(task, **changes):
    given = RIGHT | {name.replace("_", ":"): calls for name, calls in changes.items()}
    return dialoglue.score(task, [{"id": name, **assistant(*calls)} for name, calls in given.items()])


def test_each_answered_turn_is_a_row_whose_input_has_no_call(logs):
    rows = dialoglue.export(logs)
    assert [(row["id"], len(row["tool_calls"])) for row in rows] == [("a:0", 2), ("a:1", 0), ("b", 2)]
    assert (rows[1]["system"], rows[1]["history"]) == ("Booked.", [{"system": "", "text": rows[0]["text"]}])
    assert rows[0]["text"] == "Two bikes for [tomorrow](date)"
    handout = json.dumps(dialoglue.export(logs, labels=False))
    assert "secret" not in handout and "2031" not in handout
    assert dialoglue.check(logs)["errors"] == 0


def test_logs_score_100_against_themselves_their_export_and_the_same_calls_in_any_order(logs, tmp_path):
    exported = write_lines(tmp_path / "rows.jsonl", dialoglue.export(logs))
    for score in (dialoglue.score(logs, logs / "test.jsonl"), dialoglue.score(logs, exported), scored(logs)):
        assert set(score["metrics"].values()) == {100}
        assert counts(score) == {"calls": (4, 0, 0, 0), "arguments": (5, 0, 0, 0)}
    assert dialoglue.score(exported, logs / "test.jsonl", split="all")["metrics"]["exact_match"] == 100


def test_logs_and_their_export_are_read_from_tables(logs, tmp_path, cli):
    rows = dialoglue.export(logs)
    assert cli("export", logs, "-o", "rows.csv").code == 0
    for path in (tmp_path / "rows.csv", save(tmp_path / "logs.parquet", [log | {"tools": None} for log in LOGS])):
        assert sorted(dialoglue.export(path, "all"), key=lambda row: row["id"]) == rows


def test_logs_without_ids_are_matched_by_their_texts(tmp_path):
    path = write_lines(tmp_path / "logs.jsonl", [{"messages": log["messages"]} for log in LOGS])
    assert dialoglue.score(path, path, split="all")["metrics"]["exact_match"] == 100


def test_faults_are_counted_apart(logs):
    score = scored(logs, a_0=[call("rent", count="three", colour="red")], a_1=[RENT], b=[call("sun"), RIGHT["b"][0]])
    assert counts(score) == {"calls": (2, 1, 1, 1), "arguments": (1, 1, 1, 1)}
    expected = {"exact_match": 0, "call_f1": 25, "tool_f1": 50, "argument_f1": 20, "out_of_scope_recall": 0}
    assert score["metrics"] == pytest.approx(expected)


def test_a_repeated_or_broken_call_is_never_right(logs):
    broken = {"function": {"name": "rain", "arguments": '{"city": "Be'}}
    for calls in ([*RIGHT["b"], RIGHT["b"][0]], [RIGHT["b"][1], broken]):
        assert scored(logs, b=calls)["metrics"]["exact_match"] == pytest.approx(200 / 3)


def test_the_gold_of_an_export_is_not_taken_for_the_models(logs):
    rows = dialoglue.export(logs)
    given = [row | {"message": assistant(RENT)} for row in rows]
    assert dialoglue.score(logs, given)["metrics"]["exact_match"] == 0
    with pytest.raises(InputError, match="prediction_column"):
        dialoglue.score(logs, [row | {"response": f"I would call {row['id']}"} for row in rows])


def test_normalising_forgives_case_and_nothing_else(logs):
    given = [{"id": name, "tool_calls": calls} for name, calls in RIGHT.items()]
    given[2]["tool_calls"] = [call("Rain", City="oslo"), call("rain", city="Bonn")]
    assert counts(dialoglue.score(logs, given, normalize=True))["arguments"] == (4, 1, 0, 0)


def test_faults_are_explained_and_reported(logs, tmp_path):
    gold = dialoglue.export(logs)[0]
    faults = explain(KINDS["calls"], gold, {"tool_calls": [call("rent", count=3, day="2031-05-04")]}).faults
    assert [fault[:4] for fault in faults] == [
        ("wrong", "argument", "2", "3"),
        ("missed", "tool", "pay(card=true)", None),
    ]
    dialoglue.store_score(
        logs, [{"id": name, "tool_calls": [RENT]} for name in RIGHT], name="agent", out=tmp_path / "runs"
    )
    dialoglue.write_report(tmp_path / "runs", tmp_path / "report.html")
    assert "agent" in (tmp_path / "report.html").read_text()


def test_a_reply_of_weight_0_is_only_context(tmp_path):
    messages = [user("Hi"), assistant(content="Hello", weight=0), user("Two bikes"), assistant(RENT)]
    path = write_lines(tmp_path / "logs.jsonl", [{"id": "a", "messages": messages}])
    assert [(row["id"], row["system"]) for row in dialoglue.export(path, "all")] == [("a", "Hello")]


def test_a_broken_gold_call_is_refused_with_its_place(tmp_path):
    broken = assistant({"function": {"name": "rent", "arguments": "{"}})
    path = write_lines(tmp_path / "logs.jsonl", [LOGS[1], {"messages": [user("Hi"), broken]}])
    with pytest.raises(InputError, match=r"line 2: the call .* is malformed\. Give it a name, and a JSON object"):
        dialoglue.export(path, "all")


def test_a_card_makes_targets_to_train_on(logs, tmp_path):
    def rows(kind):
        (card := tmp_path / f"{kind}.toml").write_text(f'kind = "{kind}"\ndata = "logs"\n')
        return dialoglue.export(card)

    with pytest.raises(InputError, match=r'To train on the calls.*kind = "intent"'):
        dialoglue.run(logs, "tfidf", out=tmp_path / "runs")
    assert [row["labels"] for row in rows("multilabel")] == [["rent", "pay"], [], ["rain"]]
    assert rows("multilabel")[0]["spans"] == [{"slot": "count", "start": 0, "end": 3}]
    assert rows("state")[1]["state"] == {"rent-count": "2", "rent-day": "2031-05-04", "pay-card": "true"}
    with pytest.raises(InputError, match="calls several tools"):
        rows("slots")


def test_logs_score_100_against_the_states_that_they_make(tmp_path):
    booking = call("book-ride", days=["mon", "tue"], docks=["Old Mill"], rider={"name": "Al"})
    messages = [user("Two bikes"), assistant(RENT), user("For Al"), assistant(booking)]
    path = write_lines(tmp_path / "logs.jsonl", [{"id": "a", "split": "test", "messages": messages}])
    (card := tmp_path / "states.toml").write_text('kind = "state"\ndata = "logs.jsonl"\n')
    assert dialoglue.score(card, path)["metrics"]["joint_goal_accuracy"] == 100


def test_a_failed_request_is_not_right_where_no_call_is(logs):
    given = [{"id": name, "tool_calls": own or None, "error": "" if own else "timeout"} for name, own in RIGHT.items()]
    assert dialoglue.score(logs, given, allow_missing=True)["metrics"]["out_of_scope_recall"] == 0


def test_the_tools_of_logs_are_written_back(tmp_path, cli):
    path = write_lines(tmp_path / "logs.jsonl", LOGS)
    tools = {tool["function"]["name"]: tool for tool in json.loads(cli("export", path, "--tools").out)}
    assert tools["refund"] == REFUND
    assert tools["rent"]["function"]["parameters"]["properties"] == {
        "count": {"type": "integer"},
        "day": {"type": "string"},
    }


@pytest.mark.parametrize(
    ("gold", "given", "is_same"),
    [
        *((words, 2, True) for words in ("two", "Two", "2", "2.0", 2.0)),
        ("two", "2", True),
        ("a hundred and twenty-one", 121, True),
        ("1,500", 1500, True),
        ("5.30", 5.3, True),
        ("Yes", True, True),
        ({"a": [1, "two"], "b": None}, {"a": ["1", 2]}, True),
        ("1.10", "1.1", False),
        ("02134", 2134, False),
        ("twenty", 2, False),
        ("two three", 5, False),
        ("-2", 2, False),
        ("no", True, False),
        ("maybe", False, False),
        (1, True, False),
        ("Oslo", "oslo", False),
        ([1, 2], [2, 1], False),
        ("two", None, False),
    ],
)
def test_typed_values_match_their_words(gold, given, is_same):
    assert same_value(gold, given) is same_value(given, gold) is is_same


def test_a_number_is_not_found_within_another():
    assert places_of_typed(2, "twenty two, 20, 2:30, 2.5 or two") == [(29, 32)]
