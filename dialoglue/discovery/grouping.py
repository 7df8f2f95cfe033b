"""Sorting a log's texts into known intents, new groups and strays, from their vectors.

1. Each text gets a `familiarity`, from a classifier of the known intents and from the labelled rows around it.
2. The unfamiliar texts are clustered. Unless the number of groups is given, a cluster stays only if it seems to be
   more than an odd wording of a known intent.
3. A classifier learns the known intents and the cores of those clusters, and each text goes by it and its neighbours.
4. A last classifier learns the cores of all the groups, and so can place any further text.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dialoglue.discovery.classifiers import Classifier, Known, ranked
from dialoglue.discovery.clusters import by_distance, k_means, ward, with_none_empty
from dialoglue.discovery.space import NONE, Floats, Graph, Numbers, Points, Space, means_of, neighbours, one_hot
from dialoglue.models.in_scope import Vectors, unit_rows

_UNFAMILIAR = 0.35
"""About a tenth of the texts of known intents are less familiar than this."""
_CLEARLY_UNFAMILIAR = 0.27
"""For clusters that have to stay, whatever they turn out to be."""
_STRAY_RANK = 0.03
_WIDEST_CLUSTER, _WIDEST_UNLEARNT = 0.35, 0.47
"""The mean cosine distance at which clusters stay apart: in a space that is learnt from labels, and in another."""
_LEAST_COSINE, _LEAST_RAW_COSINE = 0.25, 0.15
"""Of a text to the others in its new group: in the space, and by the encoder's own vectors."""
_LEAST_SIZE, _LEAST_SHARE = 3, 0.002
_CELLS, _WALK = 300, 5
_TEXTS_TO_WALK = 800
"""Among fewer, a walk soon leaves its intent, and so counts for less."""
_CORE, _LEAST_SEEDS, _MOST_SEEDS = 0.8, 14, 3_000
_LABELLED_VOTES = 10
_LABELS_REACHED, _LONGEST_WALK = 0.35, 30
"""The rarer labelled examples are, the more steps it takes to meet so many of them."""


class Grouping:
    """The groups of two or more distinct texts, each of which is so many `messages` of the log.

    With a number of `groups`, every text is in one of them. Otherwise a stray text has the number NONE.
    """

    def __init__(self, known: Known, vectors: Vectors, messages: Numbers, groups: int | None, seed: int) -> None:
        self._known, self._first_new, self._messages = known, known.intent_count, messages
        self._random = np.random.default_rng(seed)
        # The labelled examples come first, and then the log's texts.
        self._log = slice(len(known.intents), None)
        self._vectors = Vectors(*map(np.concatenate, zip(known.vectors, vectors, strict=True)))
        self._labels = np.concatenate([known.intents, np.full(len(messages), NONE)])
        self.space = Space(self._vectors, self._labels)
        self._points = self.space.points(self._vectors)
        self._graph = Graph(self._points, has_labels=bool(self._first_new))
        self.labelled_points, self.points = self._points[: self._log.start], self._points[self._log]
        self.intent_centres = unit_rows(means_of(self.labelled_points, known.intents))
        self._likeliest, self._ranks = ranked(known, vectors)
        self._density = self._labelled_density()
        around = self._averaged(self._ranks, 2) / self._averaged(np.ones(len(messages)), 2)
        self.familiarity = 2 * around * self._density
        """How well the known intents cover each text and its neighbours: about 1 if they do, and 0 if not."""
        self.numbers = self._found() if groups is None else self._divided(groups)
        """Of each text's known intent, or after those, of its new group."""
        if groups is not None:
            scores = self._classifier.scores(vectors)
            self.numbers = self._classifier.classes[with_none_empty(scores.argmax(1), scores)]

    def numbers_of(self, texts: Vectors) -> Numbers:
        """Place further texts. One whose neighbours are mostly strays is a stray too."""
        if (is_stray := self.numbers == NONE).all():
            return np.full(len(texts.final), NONE)
        numbers = self._classifier.classes[self._classifier.scores(texts).argmax(1)]
        if is_stray.any():
            numbers[neighbours(self.space.points(texts), self.points) @ (is_stray - 0.5) > 0] = NONE
        return numbers

    def is_mostly_known(self, number: int) -> bool:
        """Tell whether the known intent of this number is the likeliest for at least half of its group's messages."""
        members = self.numbers == number
        return bool(self._messages[members] @ ((self._likeliest[members] == number) - 0.5) >= 0)

    @cached_property
    def _classifier(self) -> Classifier:
        numbers = self._with_labels(self._seeds(self.numbers, _MOST_SEEDS), self.numbers)
        return Classifier(self._vectors, numbers, are_guesses=True)

    def _averaged(self, values: Floats, steps: int) -> Floats:
        """Average values of the log's texts over the graph, in which the labelled examples start with zeros."""
        zeros = np.zeros((self._log.start, *values.shape[1:]))
        return self._graph.averaged(np.concatenate([zeros, values], dtype=np.float32), steps)[self._log]

    def _surroundings(self, rows: Numbers, cell_count: int) -> tuple[Points, Numbers]:
        """Cut some texts into small cells, and describe each by its neighbours and by the cells that walks reach.

        Walks through the graph tell dense intents apart that lie close, and hold together one that is spread wide.
        """
        smoothed = unit_rows(self._graph.averaged(self._points, 2)[self._log][rows])
        cells = np.full(len(self.points), NONE)
        cells[rows] = k_means(smoothed, np.arange(min(len(rows), cell_count)))
        reached = unit_rows(np.sqrt(self._averaged(one_hot(cells).toarray(), _WALK)[rows]))
        share = min(len(self._points) / _TEXTS_TO_WALK, 1) / 2
        return np.hstack([smoothed * math.sqrt(1 - share), reached * math.sqrt(share)]), cells[rows]

    def _labelled_density(self) -> Floats:
        """Measure the share of labelled examples around each text, up to 1 for what is usual in known intents."""
        is_labelled = (self._labels != NONE).astype(np.float32)
        if not self._ranks.any():
            return np.zeros(len(self.points))
        steps = min(max(round(_LABELS_REACHED / is_labelled.mean()), 2), _LONGEST_WALK)
        shares = self._graph.averaged(is_labelled, steps)[self._log]
        usual = np.average(shares, weights=self._ranks)
        return np.minimum(shares / usual, 1) if usual else np.ones(len(shares))

    # Where the number of groups is to be found

    def _found(self) -> Numbers:
        clusters = self._new_clusters()
        numbers = self._classified(clusters, np.arange(self._first_new))
        fits = np.where(numbers >= self._first_new, self._is_member(numbers), self._ranks >= _STRAY_RANK)
        if not self._first_new:  # Every stray has had to join a cluster, and must not cost that its own texts.
            fits |= (numbers == clusters) & (clusters != NONE)
        numbers[~fits] = NONE
        # A stray that is sent again and again is a group of its own.
        strays = np.flatnonzero(numbers == NONE)
        numbers[strays] = max(numbers.max() + 1, self._first_new) + np.arange(len(strays))
        return np.where((numbers < self._first_new) | self._is_large(numbers)[numbers], numbers, NONE)

    def _new_clusters(self) -> Numbers:
        """Cluster the unfamiliar texts, and keep the clusters that seem to be intents of their own."""
        clusters = np.full(len(self.points), NONE)
        rows = self._random.permutation(np.flatnonzero(self.familiarity < _UNFAMILIAR))
        if len(rows) < 2:
            return clusters
        widest = _WIDEST_CLUSTER if self.space.is_learnt else _WIDEST_UNLEARNT
        clusters[rows] = by_distance(self._surroundings(rows, _CELLS)[0], widest)
        clusters[~self._is_member(clusters)] = NONE
        large = np.flatnonzero(self._is_large(clusters))
        kept = [number for number in large if self._is_new(np.flatnonzero(clusters == number))]
        return np.where(np.isin(clusters, kept), clusters, NONE)

    def _is_member(self, numbers: Numbers) -> NDArray[np.bool_]:
        """Tell whether each text is near enough to the other texts of its number.

        The encoder's own vectors have a say, since in the space all off-topic texts lie in one direction.
        """
        members = one_hot(numbers)
        others = members @ members.sum(0) - 1
        is_near = others > 0
        for points, least in ((self.points, _LEAST_COSINE), (self._vectors.final[self._log], _LEAST_RAW_COSINE)):
            sums = members @ (members.T @ points) - points
            is_near &= (sums * points).sum(1) > least * others
        return is_near

    def _is_large(self, numbers: Numbers) -> NDArray[np.bool_]:
        """Tell of each number whether it has enough of the distinct texts, or enough of the messages."""
        sizes = np.stack([np.ones_like(self._messages), self._messages])
        return (sizes @ one_hot(numbers) >= np.maximum(_LEAST_SIZE, _LEAST_SHARE * sizes.sum(1, keepdims=True))).any(0)

    def _is_new(self, members: Numbers) -> bool:
        """Tell a missing intent from an odd wording of a known one, which is a small part of that intent's traffic.

        The weights are a logistic regression's, on training and validation rows of four tasks with intents withheld.
        """
        if not self._first_new:
            return True
        taken_for = np.bincount(self._likeliest[members]).argmax()
        log_odds = (
            2.75
            - 8.2 * math.sqrt(self._ranks[members].mean())
            - 4.3 * self._density[members].mean()
            + 0.8 * math.log(len(members) / (self._likeliest == taken_for).sum())
            + math.log(min(len(members), 50))
        )
        return bool(log_odds > 0)

    # Where it is given

    def _divided(self, groups: int) -> Numbers:
        """Give a group to each known intent that the log has, and divide the unfamiliar texts among the others.

        If that leaves none, the largest of the known intents and of the new groups stay.
        """
        intents = np.unique(self._likeliest[self.familiarity >= _UNFAMILIAR])
        if (count := groups - len(intents)) > 0:
            size = max((self.familiarity < _CLEARLY_UNFAMILIAR).sum(), _LEAST_SIZE * count)
            numbers = self._divided_among(np.argsort(self.familiarity, kind="stable")[:size], count, intents)
            if len(intents) and count > 1:  # The new groups now have whole intents, and few odd texts of known ones.
                numbers = self._divided_among(np.flatnonzero(numbers >= self._first_new), count, intents)
            return numbers
        clusters = self._new_clusters()
        candidates = np.union1d(intents, clusters[clusters != NONE] + self._first_new)
        sizes = np.bincount(self._classified(clusters, intents), self._messages, candidates.max() + 1)
        largest = candidates[np.argsort(-sizes[candidates], kind="stable")[:groups]]
        clusters[~np.isin(clusters + self._first_new, largest)] = NONE
        return self._classified(clusters, np.intersect1d(intents, largest), keeps_all=True)

    def _divided_among(self, rows: Numbers, count: int, intents: Numbers) -> Numbers:
        """Make so many clusters of these texts, and put every text in one of those or of the known `intents`."""
        rows, clusters = self._random.permutation(rows), np.full(len(self.points), NONE)
        points, cells = self._surroundings(rows, max(_CELLS, 3 * count))
        clusters[rows] = k_means(points, ward(means_of(points, cells)[cells], count))
        return self._classified(clusters, intents, keeps_all=True)

    # In both cases

    def _classified(self, clusters: Numbers, intents: Numbers, *, keeps_all: bool = False) -> Numbers:
        """Put each text in one of these clusters or known intents. With `keeps_all`, none of those stays empty."""
        as_a_known_intent = len(self._known.intents) // max(self._first_new, 1)
        seeds = self._seeds(clusters, max(_LEAST_SEEDS, as_a_known_intent))
        numbers = self._with_labels(np.where(seeds == NONE, NONE, seeds + self._first_new), intents)
        if (numbers == NONE).all():
            return seeds
        classifier = Classifier(self._vectors, numbers)
        classes, scores = classifier.classes, classifier.scores(self._vectors)
        scores = self._graph.averaged(scores, 1) + scores / 2
        # The neighbours then vote. A labelled example counts for more, and a text of a large class for less.
        votes = one_hot(scores.argmax(1), len(classes)).toarray()
        votes[: self._log.start] *= _LABELLED_VOTES
        chosen = self._graph.averaged(votes / np.sqrt(votes.sum(0) + 1), 2)[self._log].argmax(1)
        return classes[with_none_empty(chosen, scores[self._log]) if keeps_all else chosen]

    def _seeds(self, clusters: Numbers, each: int) -> Numbers:
        """Keep the numbers of so many texts from the core of each cluster, as its examples."""
        seeds, numbers = np.full(len(clusters), NONE), np.unique(clusters[clusters != NONE])
        each = min(each, _MOST_SEEDS // max(len(numbers), 1))
        for number in numbers:
            members = np.flatnonzero(clusters == number)
            inward = self._averaged(clusters == number, 2)[members]
            core = members[np.argsort(-inward)[: max(_LEAST_SEEDS, math.ceil(_CORE * len(members)))]]
            seeds[self._random.permutation(core)[: max(each, 1)]] = number
        return seeds

    def _with_labels(self, numbers: Numbers, intents: Numbers) -> Numbers:
        """Put the labels of these intents' examples before the numbers of the log's texts."""
        labels = self._known.intents
        return np.concatenate([np.where(np.isin(labels, intents), labels, NONE), numbers])
