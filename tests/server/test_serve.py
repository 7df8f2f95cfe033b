"""The prediction service, called in this process, and once on loopback."""

import http.client
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

import dialoglue
from dialoglue.server.rasa import of_prediction
from dialoglue.server.serve import prediction_app
from helpers.schema_guided import write_release
from helpers.tiny_encoders import THOROUGH


def client_of(model):
    return TestClient(prediction_app(model))


@pytest.fixture(scope="module")
def intents():
    return dialoglue.fit("demo-intents", "tfidf")


@pytest.fixture(scope="module")
def tracker(tiny_encoder):
    return dialoglue.fit("demo-state", encoder=tiny_encoder(), options=THOROUGH | {"epochs": 1, "max_tokens": 16})


def test_it_predicts_as_the_model_does(intents):
    inputs = ["Where can I park?", {"id": "b", "text": "The brakes are broken"}, ""]
    reply = client_of(intents).post("/predict", json={"inputs": inputs, "top": 2, "threshold": 0.5})
    assert reply.json() == {"predictions": intents.predict(inputs, top=2, threshold=0.5)}


def test_it_describes_itself(intents):
    client = client_of(intents)
    assert client.get("/health").json()["kind"] == "intent"
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() == {"/predict", "/model/parse", "/health"}
    assert paths["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]["required"] == ["inputs"]
    assert "openapi.json" in client.get("/").text


def test_it_answers_what_rasas_own_client_sends(intents):
    body = json.dumps({"token": None, "text": "Where can I park?", "message_id": "a1"})
    reply = client_of(intents).post("/model/parse", content=body, headers={"Content-Type": "text/plain"}).json()
    (own,) = intents.predict("Where can I park?")
    assert reply["intent"] == reply["intent_ranking"][0] == {"name": "find_dock", "confidence": own["confidence"]}
    assert (reply["text"], reply["entities"]) == ("Where can I park?", [])


def test_a_buttons_payload_is_not_classified(intents):
    reply = client_of(intents).post("/model/parse", json={"text": '/choose{"dock": ["A", "B"]}'}).json()
    assert reply["intent"] == {"name": "choose", "confidence": 1}
    assert [(one["entity"], one["value"]) for one in reply["entities"]] == [("dock", "A"), ("dock", "B")]
    for broken in (
        '/choose{"dock": A}',
        '/choose{"dock": "\\ud800"}',
        '/choose{"dock": ' + "[" * 300 + "]" * 300 + "}",
    ):
        reply = client_of(intents).post("/model/parse", json={"text": broken}).json()
        assert (reply["intent"]["name"], reply["entities"], len(reply["warnings"])) == ("choose", [], 1)


@pytest.mark.parametrize(
    ("kind", "prediction", "roles", "intent", "entities"),
    [
        (
            "slots",
            {"spans": [{"slot": "city.to", "start": 3, "end": 6, "value": "New York"}]},
            True,
            None,
            [("city", "to", "New York")],
        ),
        (
            "slots",
            {"spans": [{"slot": "city.to", "start": 3, "end": 6}], "label": "go"},
            False,
            "go",
            [("city.to", None, "NYC")],
        ),
        ("slots", {"spans": [{"slot": "city", "start": None, "end": None, "text": "Rome"}]}, True, None, []),
        ("multilabel", {"labels": ["go", "ask"]}, True, "ask+go", []),
        ("multilabel", {"labels": []}, True, "nlu_fallback", []),
        ("multilabel", {"labels": None, "spans": None}, True, None, []),
        ("parse", {"parse": "[IN:GO to [SL:CITY NYC ] ]"}, True, "IN:GO", [("SL:CITY", None, "NYC")]),
    ],
)
def test_each_kind_has_rasas_form(kind, prediction, roles, intent, entities):
    reply = of_prediction({"text": "to NYC"} | prediction, dialoglue.Schema(kind), roles=roles)
    assert reply.intent.name == intent
    assert [(one.entity, one.role, one.value) for one in reply.entities] == entities


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/predict", b"inputs=hello", 400, "Invalid JSON"),
        ("/predict", b'{"inputs": ["\\ud800"]}', 400, "Invalid JSON"),
        ("/predict", b'{"inputs": ["caf\xe9"]}', 400, "Invalid JSON"),
        ("/predict", b'{"inputs": ' + b"[" * 5000, 400, "Invalid JSON"),
        ("/predict", b'{"inputs": "hello"}', 422, "inputs: Input should be a valid"),
        ("/predict", b'{"inputs": [], "topk": 1}', 422, "topk"),
        ("/predict", b'{"inputs": ["a", 3]}', 422, "Input 1"),
        ("/predict", b'{"inputs": [{"utterance": "a"}]}', 422, "'text' is missing"),
        ("/predict", b'{"inputs": [{"text": "a", "previous_state": {}}]}', 422, "is for a tracker"),
        ("/predict", json.dumps({"inputs": ["a"] * 1001}), 422, "at most 1000"),
        ("/predict", json.dumps({"inputs": ["a" * 100_001]}), 422, "the limit is 100,000"),
        ("/predict", json.dumps({"inputs": ["a" * 1_000_000]}), 413, "limit of 1 MB"),
        ("/model/parse", b"{}", 422, "text: Field required"),
        ("/model/parse?emulation_mode=luis", b'{"text": "a"}', 400, "emulation_mode"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_cause_and_the_server_goes_on(intents, route, body, status, cause):
    client = client_of(intents)
    reply = client.post(route, content=body)
    assert reply.status_code == status and cause in reply.json()["detail"]
    assert client.post("/predict", json={"inputs": ["hello"]}).status_code == 200


def test_a_warning_is_told_to_the_client(tiny_encoder):
    model = dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=THOROUGH | {"epochs": 1, "max_tokens": 16})
    (warning,) = client_of(model).post("/predict", json={"inputs": ["พัสดุอยู่ที่ไหน"]}).json()["warnings"]
    assert "vocabulary lacks" in warning


def test_a_tracker_takes_a_dialogue_and_remembers_nothing(tracker):
    client, turns = client_of(tracker), dialoglue.export("demo-state", "test", labels=False)
    for _ in range(2):
        assert client.post("/predict", json={"inputs": turns}).json() == {"predictions": tracker.predict(turns)}
    assert "Use /predict" in client.post("/model/parse", json={"text": "hello"}).json()["detail"]


def test_a_turn_that_has_lost_its_dialogue_is_noticed(tracker, caplog):
    client = client_of(tracker)
    for inputs, cause in (
        ([{"text": "a", "dialogue": "0"}, "b"], "Input 1 needs a 'dialogue'"),
        ([{"text": "a", "dialogue": "d", "turn": 3}], "starts at turn 3"),
    ):
        assert cause in client.post("/predict", json={"inputs": inputs}).json()["detail"]
    for key, meant in (("previous_sate", "previous_state"), ("prev_state", "previous_state"), ("System", "system")):
        misspelt = {"text": "a", "dialogue": "d", key: {}}
        assert f"Call it '{meant}'" in client.post("/predict", json={"inputs": [misspelt]}).json()["detail"]
    noted = {"text": "a", "dialogue": "d", "channel": "web"}
    assert "channel" in client.post("/predict", json={"inputs": [noted]}).json()["warnings"][0]
    assert tracker.predict({"text": "a", "dialogue": "d", "previous_state": {}})
    with pytest.raises(dialoglue.InputError, match="Only `serve` can continue a dialogue from a previous_state"):
        tracker.predict({"text": "a", "dialogue": "d", "previous_state": {"bike-type": "cargo"}})


def test_a_tracker_goes_on_from_a_previous_state(tracker):
    client, slot = client_of(tracker), next(iter(tracker.schema.slots))
    inputs = [{"text": "thanks", "previous_state": state} for state in ({slot: "Old Mill"}, {})]
    predictions = client.post("/predict", json={"inputs": inputs}).json()["predictions"]
    assert [one["state"] for one in predictions] == [{slot: "Old Mill"}, {}]
    for wrong, cause in (({"no-such": "x"}, "Unknown slot"), ({slot: 2}, "string"), (None, "previous_state")):
        reply = client.post("/predict", json={"inputs": [{"text": "a", "previous_state": wrong}]})
        assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_schema_guided_tracker_keeps_the_previous_intent(tiny_encoder, tmp_path):
    options = THOROUGH | {"epochs": 1, "head": "described"}
    client = client_of(dialoglue.fit(write_release(tmp_path), encoder=tiny_encoder(), options=options))
    turn = {"text": "ok", "services": ["Bikes_1"], "previous_state": {}, "previous_intents": {"Bikes_1": "RentBike"}}
    (prediction,) = client.post("/predict", json={"inputs": [turn]}).json()["predictions"]
    assert prediction["intents"] == {"Bikes_1": "RentBike"}


def test_the_command_listens_on_loopback(tmp_path):
    dialoglue.fit("demo-intents", "majority").save(tmp_path)
    command = [sys.executable, "-m", "dialoglue", "serve", str(tmp_path), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stderr.readline())[1])

            def ask(number):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
                connection.request("POST", "/predict", json.dumps({"inputs": [f"text {number}"]}))
                return json.load(connection.getresponse())["predictions"][0]["text"]

            with ThreadPoolExecutor(8) as pool:
                assert list(pool.map(ask, range(32))) == [f"text {number}" for number in range(32)]
        finally:
            server.terminate()
