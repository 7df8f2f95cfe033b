// Two systems side by side, on the rows that both have predicted.

const OUTCOMES = {
  broke: { title: "Only A is right", has: (row) => !row.a },
  mended: { title: "Only B is right", has: (row) => !row.b },
  neither: { title: "Both are wrong", has: (row) => row.a && row.b },
};

// Each of A's runs with one of B's on the same rows, which is that of the same seed if there is one.
const sharedRuns = (a, b) =>
  a.runs.flatMap((run) => {
    const alike = b.runs.filter((other) => other.data === run.data);
    return alike.length ? [[run.seed, (alike.find((other) => other.seed === run.seed) ?? alike[0]).seed]] : [];
  });

// A cut list says nothing of the rows after its last, so only those up to there can be compared.
function pairedErrors(a, b) {
  const end = Math.min(...[a, b].filter(isCut).map((analysis) => analysis.errors.at(-1).place ?? NaN));
  if (Number.isNaN(end) || (end < Infinity && [a, b].some((analysis) => analysis.scored_count == null))) return null;
  const rows = new Map();
  for (const [side, analysis] of Object.entries({ a, b })) {
    for (const error of analysis.errors.filter(({ place }) => (place ?? 0) <= end))
      rows.set(error.id, { ...rows.get(error.id), [side]: error });
  }
  const place = (row) => (row.a ?? row.b).place ?? 0;
  return {
    rows: [...rows.values()].sort((one, other) => place(one) - place(other)),
    compared: end < Infinity ? end + 1 : (a.scored_count ?? b.scored_count),
    isPart: end < Infinity,
  };
}

function sideCard(letter, { system, run }) {
  return h(
    "section.card",
    h("h2", h("span.letter", letter), " ", modelLink(system)),
    aside(`${system.setting}, ${system.repeat} ${run.seed}`),
    h("p.figure", fixed(run.metrics[system.metric])),
    aside(`${metricTitle(system.metric)}, with a 95% interval of ${range(run.interval)}`),
  );
}

// The report has each pair of runs in one order. Null means that they cannot be tested.
function testOf(a, b) {
  const [nameA, nameB] = [a, b].map(({ system, run }) => `${system.id}:${run.seed}`);
  if (`${nameA}:${nameB}` in report.tests) return report.tests[`${nameA}:${nameB}`];
  const test = report.tests[`${nameB}:${nameA}`];
  return test && { ...test, gain: -test.gain, interval: [-test.interval[1], -test.interval[0]] };
}

function verdictCard(a, b) {
  const test = testOf(a, b);
  if (!test) {
    const cause =
      test === null
        ? "These runs have different main metrics or different episodes, or one has not stored what a paired test needs."
        : "This report has too many pairs of runs to test them all. A report on only these two models would have the test.";
    return h("section.card.verdict-card", h("h2", "The gap is not tested"), aside(cause, " You can also try the command dialoglue compare."));
  }
  const { gain, interval, p_value, may_be_chance } = test;
  const [isTie, p] = [Math.abs(gain) < 1e-9, p_value < 0.0001 ? "p < 0.0001" : `p = ${p_value.toFixed(4)}`];
  const lead = `${gain > 0 ? "B" : "A"} is ahead by ${Math.abs(gain) < 0.005 ? "under 0.01" : fixed(Math.abs(gain))}`;
  return h(
    "section.card.verdict-card",
    h("h2", isTie ? "A and B are level" : `${lead}, which ${may_be_chance ? "may be" : "is unlikely to be"} chance`),
    aside(
      `${metricTitle(a.system.metric)}: B's gain is ${signed(gain)}, with a 95% interval of ${signedRange(interval)} (${p}). `,
      "This is a paired test of these two runs. ",
      `It allows for the luck of the sampled ${a.system.episodes_source ? "episodes" : "rows"}, but not for variation between seeds.`,
    ),
  );
}

function metricsCard(a, b) {
  const rows = Object.keys(a.run.metrics).filter((name) => name in b.run.metrics);
  const change = (name) => b.run.metrics[name] - a.run.metrics[name];
  const columns = [
    { title: "Metric", value: metricTitle },
    numberColumn("A", (name) => a.run.metrics[name]),
    numberColumn("B", (name) => b.run.metrics[name]),
    {
      ...numberColumn("B minus A", change, (name) => h("b", signed(change(name)))),
      type: "number heat",
      style: (name) => tint(((report.metrics[name].lower_is_better ? -1 : 1) * change(name)) / 10),
    },
  ];
  return card(
    "Scores",
    "Blue is where B is better, and orange where A is.",
    table({ id: "metrics", label: "Scores", rows, columns, most: 8 }),
  );
}

const changedOn = (label, outcome) => (row) => {
  const [inA, inB] = [row.a, row.b].map((error) => Boolean(error?.labels.includes(label)));
  return outcome === "neither" ? inA && inB : outcome === "broke" ? inB && !inA : inA && !inB;
};

function changesCard(rows, unit) {
  const changes = new Map();
  for (const row of rows) {
    for (const label of distinct([...(row.a?.labels ?? []), ...(row.b?.labels ?? [])])) {
      const change = changes.get(label) ?? changes.set(label, { label, broke: 0, mended: 0 }).get(label);
      for (const outcome of ["broke", "mended"]) change[outcome] += changedOn(label, outcome)(row);
    }
  }
  const net = (change) => change.mended - change.broke;
  const listed = [...changes.values()]
    .filter((change) => change.broke || change.mended)
    .sort((x, y) => Math.abs(net(y)) - Math.abs(net(x)));
  const count = (outcome) =>
    numberColumn(
      OUTCOMES[outcome].title.replace(" is", ""),
      (change) => change[outcome],
      (change) =>
        change[outcome]
          ? h(
              "a",
              {
                href: address({ ...here(), label: change.label, rows: outcome, shown: null }),
                "data-leads-to": "rows",
              },
              whole(change[outcome]),
            )
          : "0",
    );
  const columns = [
    { title: "Label", value: (change) => change.label },
    count("broke"),
    count("mended"),
    {
      ...numberColumn("B's gain", net, (change) => h("b", signed(net(change)).replace(".00", ""))),
      type: "number heat",
      style: (change) => tint(net(change) / (Math.abs(net(listed[0])) || 1)),
    },
  ];
  return (
    listed.length > 0 &&
    card(
      "Where they differ",
      `For each label, the ${unit}s that only one model gets right, with the largest difference first. Click a count to read them.`,
      table({ id: "changes", label: "Where they differ", rows: listed, columns, most: 10 }),
    )
  );
}

const pairTexts = (row) => [row.a, row.b].filter(Boolean).flatMap(textsOf);

// The text is shown once, unless each system marks it in its own way.
function pairBody({ a, b }) {
  const isPlain = [a, b].every((error) => !error || (error.turns[0].turn == null && !error.turns[0].sides.length));
  const withoutText = (error) => ({ turns: [{ ...error.turns[0], said: [] }] });
  const side = (letter, error) =>
    h(
      ".system",
      h("span.letter", letter),
      h("", error ? errorBody(isPlain ? withoutText(error) : error) : h("p.correct", "✓ Right")),
    );
  return h("", isPlain && (a ?? b).turns[0].said.map(spoken), side("A", a), side("B", b));
}

function pairedList({ rows, compared, isPart }, unit, keys) {
  const outcome = Object.hasOwn(OUTCOMES, keys.rows ?? "")
    ? keys.rows
    : rows.some(OUTCOMES.broke.has)
      ? "broke"
      : "mended";
  const having = (name) => rows.filter(keys.label ? changedOn(keys.label, name) : OUTCOMES[name].has);
  const choices = Object.entries(OUTCOMES).map(([name, { title }]) =>
    choice(`rows-${name}`, { rows: name }, name === outcome, title, " ", tally(having(name), pairTexts)),
  );
  return h(
    "section.card",
    h(
      "h2",
      { id: "rows", tabindex: -1 },
      `The ${unit}s`,
      keys.label && [" with an error on ", h("code", breakable(keys.label))],
    ),
    compared != null &&
      aside(
        isPart ? `Not all errors are stored, so only the first ${counted(compared, unit)} are compared. ` : "",
        `Both are right on ${whole(compared - rows.length)} of ${counted(compared, unit)}.`,
      ),
    having(outcome).length > 0 && marksKey(having(outcome).flatMap((row) => [row.a, row.b].filter(Boolean))),
    searchable({
      filters: h(
        "nav.choices",
        { "aria-label": "Who is right" },
        choices,
        keys.label && choice(`rows-${outcome}`, { label: null }, false, "Every label"),
      ),
      items: having(outcome),
      noun: unit,
      empty: `No such ${unit}s.`,
      textsOf: pairTexts,
      draw: (row) => [pairBody(row), h("p.id", breakable((row.a ?? row.b).id))],
    }),
  );
}

async function compareView(keys) {
  const [one, other] = [systems.get(keys.a), systems.get(keys.b)];
  const shared = one && other ? sharedRuns(one, other) : [];
  if (!shared.length) return null;
  // After a swap, B's run may be another than the one that A's would choose.
  const pairs = [...shared, ...sharedRuns(other, one).map(([seedB, seedA]) => [seedA, seedB])].map((seeds) =>
    seeds.map(String),
  );
  const seeds = pairs.find(([seedA, seedB]) => seedA === keys.seed && seedB === (keys.seed_b ?? seedB)) ?? pairs[0];
  const [a, b] = await Promise.all([openRun(one.id, seeds[0]), openRun(other.id, seeds[1])]);
  const analyses = [a.run.analysis, b.run.analysis];
  const paired = analyses.every(Boolean) && pairedErrors(...analyses);
  // A choice is of two runs, so it shows neither's score.
  const comparable = { ...one, runs: shared.map(([seed]) => ({ seed })) };
  return [
    heading(
      taskTrail(one.task),
      "Two models side by side",
      `One run of each, on the same ${splitName(one.split)} of ${one.task}. `,
      link({ view: "compare", a: other.id, b: one.id, seed: b.run.seed, seed_b: a.run.seed }, "Swap A and B"),
    ),
    seedChoices(comparable, a.run),
    grid(sideCard("A", a), sideCard("B", b)),
    verdictCard(a, b),
    grid(metricsCard(a, b), paired && changesCard(paired.rows, analyses[0].unit)),
    paired
      ? pairedList(paired, analyses[0].unit, keys)
      : aside("One of these runs has not stored enough of its errors to compare them row by row."),
  ];
}
