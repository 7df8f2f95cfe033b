"""How each verb is called on the inputs, from the command line and from Python."""

import json
import re
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import dialoglue
from benchmarks.results.record import DIALOGLUE
from benchmarks.speed.verbs.inputs import Inputs
from dialoglue.runs.predict import predict

_ROWS_IN_A_REQUEST = 600
_BRIEF = {"max_steps": 2, "mlm_head_steps": 1}


class Call(NamedTuple):
    command: Callable[[], object]
    """It runs the verb in other processes, and waits for them."""
    function: Callable[[], object] | None


def _command(*arguments: object) -> Callable[[], str]:
    def run() -> str:
        done = subprocess.run([*DIALOGLUE, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{arguments} failed: {done.stderr}")
        return done.stdout

    return run


@contextmanager
def _serving(*arguments: object) -> Iterator[Callable[..., bytes]]:
    """Start a server on loopback, and give a function that makes a request to it."""
    command = [*DIALOGLUE, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+/", line)))
            opener = build_opener(ProxyHandler({}))
            yield lambda route, body=None, **headers: opener.open(Request(address + route, body, headers)).read()
        finally:
            server.send_signal(signal.SIGINT)


def _serve(given: Inputs) -> Call:
    model, rows = given.run, given.unlabelled

    def serve() -> None:
        with _serving("serve", model) as request:
            for start in range(0, len(rows), _ROWS_IN_A_REQUEST):
                request("predict", json.dumps({"inputs": rows[start : start + _ROWS_IN_A_REQUEST]}).encode())

    return Call(serve, None)


def _host(given: Inputs) -> Call:
    store, model = given.new(), dialoglue.load(given.run)
    token = _command("host", "--store", store, "--add-team", "team")().strip()

    def host() -> None:
        with _serving("host", given.task, "--store", store) as request:
            rows: Sequence[Any] = list(map(json.loads, request(f"rows/{given.task.name}.jsonl").splitlines()))
            upload = "\n".join(map(json.dumps, model.predict(rows))).encode()
            request(f"submissions/{given.task.name}", upload, Authorization=f"Bearer {token}")

    return Call(host, None)


def _on_task(verb: str) -> Callable[[Inputs], Call]:
    return lambda given: Call(_command(verb, given.task), partial(getattr(dialoglue, verb), given.task))


CALLS: dict[str, Callable[[Inputs], Call]] = {
    "list": lambda given: Call(_command("list"), dialoglue.describe),
    "prepare": _on_task("prepare"),
    "check": _on_task("check"),
    "export": _on_task("export"),
    "audit": lambda given: Call(
        _command("audit", given.task, "--model", given.model), partial(dialoglue.audit, given.task, model=given.model)
    ),
    "discover": lambda given: Call(
        _command("discover", given.task, given.unlabelled_file),
        partial(dialoglue.discover, given.task, given.unlabelled_file),
    ),
    "run": lambda given: Call(
        _command("run", given.task, "--model", given.model, "--out", given.new()), lambda: given.run
    ),
    "pretrain": lambda given: Call(
        _command("pretrain", given.task, "--out", given.new(), *(f"--set={key}={n}" for key, n in _BRIEF.items())),
        lambda: dialoglue.pretrain(given.task, out=given.new(), options=_BRIEF),
    ),
    "score": lambda given: Call(
        _command("score", given.task, given.predictions), partial(dialoglue.score, given.task, given.predictions)
    ),
    "evaluate": lambda given: Call(
        _command("evaluate", given.run, given.task), partial(dialoglue.evaluate, given.run, given.task)
    ),
    "compare": lambda given: Call(
        _command("compare", given.task, given.run, given.predictions),
        partial(dialoglue.compare, given.task, given.run, given.predictions),
    ),
    "report": lambda given: Call(
        _command("report", given.run, "--html", given.new(".html")),
        lambda: dialoglue.write_report(given.run, given.new(".html")),
    ),
    "submission": lambda given: Call(
        _command("submission", "dialoglue-trade", given.suite_runs, "-o", given.new(".json")),
        lambda: dialoglue.write_submission("dialoglue-trade", given.suite_runs, given.new(".json")),
    ),
    "host": _host,
    "predict": lambda given: Call(
        _command("predict", given.run, "--input", given.unlabelled_file),
        partial(predict, given.run, given.unlabelled_file),
    ),
    "package": lambda given: Call(
        _command("package", given.tuned, "-o", given.new(), "--int8", "--data", given.task),
        lambda: dialoglue.package(given.tuned, given.new(), int8=True, data=given.task),
    ),
    "serve": _serve,
}
OF_NO_SIZE = ("list", "submission")
"""They take no task of a user's, and are timed once."""
WITH_AN_ENCODER = ("discover", "pretrain", "package")
"""Most of their time is the same for every kind, so only the first kind that is asked for has them."""
