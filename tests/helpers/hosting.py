"""A leaderboard that is called in this process."""

import json

from fastapi.testclient import TestClient

from dialoglue.server.hosting.app import leaderboard_app
from dialoglue.server.hosting.competition import Competition, Rules


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


class Board:
    def __init__(self, folder, *tasks, per_day=100, largest_upload=100_000, **rules):
        self.competition = Competition(list(map(str, tasks)), folder, Rules(per_day, largest_upload, **rules))
        self.store = self.competition.store
        self.task, self.client = next(iter(self.competition.tasks)), TestClient(leaderboard_app(self.competition))
        self._tokens = {}

    def token(self, team="a"):
        if team not in self._tokens:
            self._tokens[team] = (self.store.replace_token if team in self.store.teams() else self.store.add_team)(team)
        return self._tokens[team]

    def rows(self, task=None):
        return [json.loads(line) for line in self.client.get(f"/rows/{task or self.task}.jsonl").text.splitlines()]

    def served(self, records, task=None):
        """The records under the ids that the server gives their texts."""
        ids = {row["text"]: row["id"] for row in self.rows(task)}
        return [record | {"id": ids[record["text"]]} for record in records]

    def submit(self, content, team="a", task=None, **params):
        return self.client.post(
            f"/submissions/{task or self.task}",
            content=as_lines(content) if isinstance(content, list) else content,
            headers={"Authorization": f"Bearer {self.token(team)}"},
            params=params,
        )

    @property
    def standings(self):
        return self.client.get("/leaderboard.json").json()
