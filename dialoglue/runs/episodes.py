"""A run of episodes: training and scoring each, storing it as it ends, and the mean over all."""

import json
import shutil
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean

from pydantic import FiniteFloat

from dialoglue.metrics.intervals import interval_of_mean
from dialoglue.metrics.paired import across_episodes
from dialoglue.models.trained import TrainedModel
from dialoglue.runs.folder import RunFolder
from dialoglue.runs.job import Job
from dialoglue.runs.result import Control, EpisodeScores, Identity, RunResult
from dialoglue.runs.training import Trainer, predictions_of, train_control, uses_source, warn_of_unused_source
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Stage
from dialoglue.splits.episodes import Episodes, by_intent
from dialoglue.support import processes
from dialoglue.support.documents import Result
from dialoglue.support.errors import DryRun, InputError, counted
from dialoglue.support.escapes import json_line
from dialoglue.support.notices import held_back, inform, track, warn
from dialoglue.types import Example, Record

EPISODES_FILE = "episodes.jsonl"
_MOST_WARNINGS = 5


class _Episode(Result):
    """A line of the file, which also has the episode's `train` ids, `predictions` and `training`."""

    episode: int
    intents: list[str]
    metrics: dict[str, FiniteFloat]
    floor: FiniteFloat | None
    target_only: dict[str, FiniteFloat] | None
    control_steps: int | None
    seconds: FiniteFloat
    warnings: list[str]


class EpisodeRun:
    """The episodes of one job. Each trains a model of its own, from a new copy of any source model."""

    def __init__(self, job: Job, identity: Identity, folder: RunFolder, trainer: Trainer) -> None:
        self._job, self._identity, self._folder, self._trainer = job, identity, folder, trainer
        self._evaluator = Evaluator(job.scored, intents_only=job.recipe.family.intents_only)
        self._gold = by_intent(job.task.kind, self._evaluator.gold)
        self._places = {row.id: place for place, row in enumerate(self._evaluator.gold)}
        self._count = job.selection.setting.episodes or 0

    def finish(self, warnings: list[str]) -> RunResult:
        """Do the episodes that are not stored, and store the result. `warnings` fills meanwhile."""
        job, path = self._job, self._folder.path / EPISODES_FILE
        assert isinstance(job.selection.protocol, Episodes)
        self._folder.begin()
        warn_of_unused_source(job)
        if episodes := processes.from_main(lambda: _finished_episodes(path)):
            inform(f"Going on after {counted(len(episodes), 'finished episode')}.")
        stages = job.selection.protocol.stages(job.stages.screening.screen)
        if len(episodes) < self._count:
            self._start()  # A source model is trained now, with its own progress.
        with track("Episodes", self._count) as update:
            for number, stage in islice(enumerate(stages), len(episodes), None):
                try:
                    with processes.numpy_on_one_thread():
                        episodes.append(self._run(number, stage, path))
                except DryRun as account:
                    text = f"{account}\nThat is for one of {counted(self._count, 'episode')}."
                    raise DryRun(text, account.figures | {"episodes": self._count}) from None
                update(number + 1, "")
        _warn_once(episodes)
        self._folder.finish(result := self._result(episodes, warnings))
        return result

    def _start(self) -> TrainedModel | None:
        return self._trainer.start_of(self._job, self._identity.source_keys)

    def _run(self, number: int, stage: Stage, path: Path) -> _Episode:
        """Train and score an episode and any control, and add it to the file."""
        job, kind, scratch = self._job, self._job.task.kind, self._folder.scratch / f"episode-{number}"
        gold = [row for intent in stage.schema.labels for row in self._gold.get(intent, ())]
        if not gold:
            raise InputError(f"Every row of episode {number} is left out of the score, so it cannot be scored.")
        gold.sort(key=lambda row: self._places[row.id])
        with held_back() as warnings:
            started, start = time.monotonic(), self._start()
            model = TrainedModel.fitted(job.recipe, stage, scratch, start)
            predictions, training = predictions_of(model, gold), model.training
            seconds = time.monotonic() - started + training.get("resumed_seconds", 0)
            metrics = self._evaluator.episode_metrics(gold, predictions, stage.schema)
            floor = target_only = steps = None
            if job.selection.setting.is_transfer:
                floor, target_only = self._floor(stage, gold), metrics
            if start is not None:
                model = train_control(job, stage, scratch, training)
                target_only = self._evaluator.episode_metrics(gold, predictions_of(model, gold), stage.schema)
                steps = model.training.get("steps")
        episode = _Episode(
            episode=number,
            intents=list(stage.schema.labels),
            metrics=metrics,
            floor=floor,
            target_only=target_only,
            control_steps=steps,
            seconds=seconds,
            warnings=warnings,
        )
        details = {
            "train": [row.id for row in stage.train],
            "predictions": [{"id": record["id"], **kind.predicted_part(record)} for record in predictions],
            "training": training,
        }
        _store(path, episode.to_json() | details, scratch)
        return episode

    def _floor(self, stage: Stage, gold: Sequence[Example]) -> float:
        kind = self._job.task.kind
        fitted = kind.fit_trivial_baseline(stage.train, stage.schema)
        trivial = kind.compare(gold, [kind.trivial_prediction(fitted, row) for row in gold], stage.schema)
        return trivial.measures[self._evaluator.main_metric].value

    def _result(self, episodes: Sequence[_Episode], warnings: list[str]) -> RunResult:
        job, main = self._job, self._evaluator.main_metric
        scores = _by_metric([episode.metrics for episode in episodes])
        floor = control = None
        is_used = uses_source(job)
        alone: dict[str, list[float]] = {}
        if job.selection.setting.is_transfer:
            floor = fmean(episode.floor or 0 for episode in episodes)
            alone = _by_metric([episode.target_only or {} for episode in episodes])
            means = {name: fmean(values) for name, values in alone.items()}
            gains = [ours - theirs for ours, theirs in zip(scores[main], alone[main], strict=True)]
            control = Control(
                metrics=means,
                interval=interval_of_mean(alone[main]),
                steps=episodes[0].control_steps,
                source_used=is_used,
                gain_interval=across_episodes([gains], seeds_have_sources=False).interval if is_used else None,
            )
        drawn = {intent for episode in episodes for intent in episode.intents}
        rows = sum(len(self._gold.get(intent, ())) for intent in drawn)
        stored = job.selection.source_model
        history = [*((stored and stored.stored.trained_on) or ()), *(stage.trained_on for stage in job.stages.earlier)]
        return RunResult.of(
            job.marked(self._evaluator.mean_over_episodes(scores, rows=rows, floor=floor)),
            self._identity,
            source_seed=job.source_seed,
            seconds=sum(episode.seconds for episode in episodes),
            control=control,
            episodes=EpisodeScores(
                scores=scores, target_only=alone.get(main), source_used=is_used, source=history if is_used else []
            ),
            warnings=warnings,
        )


def _by_metric(episodes: Sequence[dict[str, float]]) -> dict[str, list[float]]:
    """List the values of each metric that every episode has."""
    shared = [name for name in episodes[0] if all(name in metrics for metrics in episodes)]
    return {name: [metrics[name] for metrics in episodes] for name in shared}


def _warn_once(episodes: Sequence[_Episode]) -> None:
    messages = list(dict.fromkeys(message for episode in episodes for message in episode.warnings))
    for message in messages[:_MOST_WARNINGS]:
        warn(message)
    if more := messages[_MOST_WARNINGS:]:
        warn(f"The episodes gave {counted(len(more), 'further warning')}, which {EPISODES_FILE} lists.")


@processes.main_only
def _store(path: Path, record: Record, scratch: Path) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(json_line(record) + "\n")
    shutil.rmtree(scratch, ignore_errors=True)


def _finished_episodes(path: Path) -> list[_Episode]:
    """Read the episodes up to the first line that is cut short or damaged, and drop the rest of the file."""
    episodes: list[_Episode] = []
    if not path.exists():
        return episodes
    with path.open("r+b") as file:
        end = 0
        for line in file:
            try:
                episode = _Episode.model_validate(json.loads(line))
            except ValueError:
                break
            if episode.episode != len(episodes) or not line.endswith(b"\n"):
                break
            episodes.append(episode)
            end += len(line)
        file.truncate(end)
    return episodes
