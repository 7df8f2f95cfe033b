"""`serve` under 16 clients on loopback, each sending one Banking77 text at a time, against the model in process."""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice

import psutil

import dialoglue
from benchmarks.speed.package_speed import ONE_THREAD

_CLIENTS, _ROUNDS, _IN_PROCESS = 16, 5, 1_000


async def _client(port: int, texts: Iterator[str]) -> int:
    """Send requests and count the failures. It speaks HTTP by hand, since a library's client would take a core."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    failures = 0
    for text in texts:
        body = json.dumps({"inputs": [text]}).encode()
        writer.write(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        head = await reader.readuntil(b"\r\n\r\n")
        reply = json.loads(await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0])))
        failures += not (head.startswith(b"HTTP/1.1 200") and reply["predictions"][0]["text"] == text)
    writer.close()
    return failures


async def _load(port: int, texts: Iterator[str]) -> int:
    return sum(await asyncio.gather(*(_client(port, texts) for _ in range(_CLIENTS))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="The folder of a package or a run.")
    parser.add_argument("--requests", type=int, default=20_000)
    arguments = parser.parse_args()
    if any(os.environ.get(name) != value for name, value in ONE_THREAD.items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | ONE_THREAD)
    model, texts = dialoglue.load(arguments.model), [row["text"] for row in dialoglue.export("banking")]
    texts, count = texts[:: len(texts) // _IN_PROCESS], arguments.requests // _ROUNDS
    command = [sys.executable, "-m", "dialoglue", "serve", arguments.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            port = int(re.findall(r":(\d+)/", server.stderr.readline())[0])
            for _ in range(_ROUNDS):
                started = time.perf_counter()
                failures = asyncio.run(_load(port, islice(cycle(texts), count)))
                served = time.perf_counter()
                for text in texts:
                    model.predict(text)
                rates = {
                    "served": count / (served - started),
                    "in_process": len(texts) / (time.perf_counter() - served),
                }
                memory = {"megabytes": psutil.Process(server.pid).memory_info().rss / 1e6}
                figures = {name: round(value, 1) for name, value in (rates | memory).items()}
                print({"requests": count, "failures": failures} | figures, flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
