// One system: its scores, its weakest labels, and its errors.

const TABLE_CAPTIONS = {
  domains: "Each domain is scored on that domain's slots alone. Click a domain to see its errors.",
  turns:
    "An error in one turn stays in the state, so later turns are harder. Click a turn to see the dialogues that are wrong there.",
  categories: "The correlation in each linguistic category, where chance is 0. Click a category to see its errors.",
  invented_slots: "The model predicted these slots, which the task does not have.",
  ...report.captions,
};

async function openRun(id, seed) {
  const system = systems.get(id);
  if (!system) return null;
  const details = await unpack(id);
  const run = seed === undefined ? details.runs[0] : details.runs.find((one) => String(one.seed) === seed);
  return run && { system, details, run };
}

const metricTile = (title, value, meaning) =>
  h(".tile", h("span.name", title), h("span.figure", fixed(value)), h("small", meaning));

// A run without a score is named alone.
function seedChoices(system, run) {
  const choices = system.runs.map(({ seed, score }) =>
    choice(
      `seed-${seed}`,
      { seed, seed_b: null },
      seed === run.seed,
      `${capital(system.repeat)} ${seed} `,
      score != null && h("small", fixed(score)),
    ),
  );
  return (
    choices.length > 1 &&
    h("nav.choices", { "aria-label": "The run that is shown" }, h("span.aside", "Show the details of"), choices)
  );
}

function scoreCard(system, run) {
  const hasGain = system.target_only != null && !system.ignores_source;
  const facts = [
    [system.episodes_source ? "95% interval over episodes" : "95% interval", range(system.interval)],
    system.episodes_source && ["Episodes began from", system.episodes_source],
    system.std != null && [`Over ${counted(system.runs.length, system.repeat)}`, `± ${fixed(system.std)}`],
    ["Scored rows", whole(system.runs.find(({ seed }) => seed === run.seed).rows)],
    system.training_rows != null && ["Training rows", whole(system.training_rows)],
    system.ignores_source && ["Transfer", "Source not used"],
    hasGain && ["Target only", fixed(system.target_only)],
    hasGain && ["Gain from the source", [signed(system.mean - system.target_only), gainInterval(system)]],
    run.floor != null && ["Trivial baseline", fixed(run.floor)],
    system.seconds != null && ["Seconds", whole(Math.round(system.seconds))],
  ];
  return h(
    "section.card.hero",
    h(
      "",
      h("h2", metricTitle(system.metric), system.leader === system.id && bestBadge("best in its setting")),
      h("p.figure", fixed(system.mean)),
      aside(report.metrics[system.metric].meaning),
    ),
    h(
      "dl.facts",
      facts.filter(Boolean).map(([term, value]) => h("", h("dt", term), h("dd", value))),
    ),
  );
}

function rivalChoices(system, run) {
  const rivals = report.systems.filter(
    (other) => other !== system && other.task === system.task && sharedRuns(system, other).length,
  );
  const entry = (other) =>
    h(
      "li",
      link(
        { view: "compare", a: system.id, b: other.id, seed: run.seed },
        breakable(`${other.model}, ${other.setting}`),
      ),
      noteChips(other.notes),
      ` ${fixed(other.mean)}`,
    );
  return (
    rivals.length > 0 &&
    h(
      "details.rivals",
      h("summary", `Compare side by side with another model (${rivals.length})`),
      h("ul", rivals.map(entry)),
    )
  );
}

function labelsCard({ part, rows }, toErrors) {
  const toLabel = (row, side, content) => toErrors({ label: row.label, part, side }, content);
  return card(
    `${capital(part)}s, worst first`,
    "The gold is what the data says. Recall is how much of it was found, and precision how many predictions were right. F1 balances the two. Click a name or a figure to read its errors.",
    table({
      id: part,
      label: `Scores by ${part}`,
      rows: [...rows].sort((a, b) => !a.gold - !b.gold || a.f1 - b.f1 || b.gold - a.gold),
      most: 10,
      columns: [
        { title: capital(part), value: (row) => row.label, cell: (row) => toLabel(row, null, breakable(row.label)) },
        numberColumn(
          "F1",
          (row) => row.f1,
          (row) => [h("b", fixed(row.f1)), meter(row.f1)],
        ),
        numberColumn(
          "Recall",
          (row) => row.recall,
          (row) => (row.gold ? toLabel(row, "lacks", fixed(row.recall)) : "–"),
        ),
        numberColumn(
          "Precision",
          (row) => row.precision,
          (row) => (row.predicted ? toLabel(row, "adds", fixed(row.precision)) : "–"),
        ),
        numberColumn(
          "In\u00a0gold",
          (row) => row.gold,
          (row) => whole(row.gold),
        ),
      ],
    }),
  );
}

function confusionsCard(rows, toErrors) {
  const pair = ({ gold, predicted }) => toErrors({ gold, predicted }, [breakable(gold), " → ", breakable(predicted)]);
  const times = (row) => [h("b", whole(row.rows)), meter((100 * row.rows) / rows[0].rows)];
  const columns = [
    { title: "Gold → predicted", value: (row) => row.gold, cell: pair },
    numberColumn("Times", (row) => row.rows, times),
  ];
  const caption =
    "The most frequent mix-ups. A pair that is often confused both ways may need a clearer boundary in the data. Click a pair to read its texts.";
  return card("Most confused", caption, table({ id: "confusions", label: "Most confused", rows, most: 10, columns }));
}

function thresholdCaption(name, rows) {
  if (name === "coverage")
    return " No threshold applies unless you give --threshold to predict or serve. Click a threshold to see the errors that it would let through.";
  if (name !== "rejection") return null;
  return [
    rows[0].rejected_by === "in_scope" && [
      " ",
      h("code", "in_scope"),
      " says from 0 to 1 how much a text is like the training texts. Unlike the confidence, it is not a probability.",
    ],
    rows.some((row) => row.in_use)
      ? " The scores above were computed with the threshold that is marked as in use."
      : " The model is not known to use any of these thresholds.",
  ];
}

// One of the score's own tables. Where its first column names some of the errors, it leads to them.
function scoreTableCard({ name, title, columns, counts, rows }, toErrors) {
  const [first, ...others] = Object.keys(columns);
  const group = (value) => ({ group: `${first}:${value}` });
  const filter = {
    coverage: (value) => ({ sure: String(value) }),
    invented_slots: (label) => ({ label }),
    domains: group,
    turns: group,
    categories: group,
  }[name];
  const lead = (row) => {
    const words = breakable(first === "threshold" ? Number(row.threshold.toFixed(3)) : row[first]);
    return [filter ? toErrors(filter(row[first]), words) : words, row.in_use && [" ", h("span.best", "in use")]];
  };
  const figures = others.map((key) =>
    numberColumn(
      columns[key],
      (row) => row[key],
      (row) => (counts.includes(key) ? whole(row[key]) : fixed(row[key])),
    ),
  );
  return card(
    title,
    [TABLE_CAPTIONS[name], thresholdCaption(name, rows)],
    table({
      id: name,
      label: title,
      rows,
      most: 10,
      rowClass: (row) => row.in_use && "leader",
      columns: [{ title: columns[first], value: (row) => row[first], cell: lead }, ...figures],
    }),
  );
}

function foldsCard(system, scores) {
  const rows = scores.map((score, fold) => ({ fold, score }));
  const score = numberColumn(
    metricTitle(system.metric),
    (row) => row.score,
    (row) => [h("b", fixed(row.score)), meter(row.score)],
  );
  const caption =
    "Each row was predicted by a model that had not trained on it. The score above is over all rows, and each score here is over the rows of one fold.";
  return card(
    "Folds",
    caption,
    table({ id: "folds", label: "Folds", rows, columns: [{ title: "Fold", value: (row) => row.fold }, score] }),
  );
}

function provenance(run) {
  const options = Object.entries(run.options)
    .map(([key, value]) => `${key}=${inWords(value)}`)
    .join(", ");
  const facts = [
    ["Signature", run.signature],
    ["Options", options],
  ].filter(([, value]) => value);
  return h(
    "details.card",
    h("summary", "How this run was made"),
    definitions(facts.map(([term, value]) => [term, h("code", breakable(value))])),
  );
}

async function modelView(keys) {
  const opened = await openRun(keys.id, keys.seed);
  if (!opened) return null;
  const { system, details, run } = opened;
  const { analysis } = run;
  const toErrors = (filter, content) => link({ view: "errors", id: system.id, seed: keys.seed, ...filter }, content);
  const others = Object.entries(run.metrics).filter(([name]) => name !== system.metric);
  const plain = (chart) => figure(chart, chart.title.split(":")[0]);
  const count =
    analysis &&
    `${whole(analysis.error_count)}${analysis.scored_count ? ` of ${counted(analysis.scored_count, analysis.unit)}` : ""}`;
  return [
    heading(
      taskTrail(system.task),
      [breakable(system.model), " ", h("span.soft", "on ", breakable(system.task))],
      `Setting: ${system.setting}. Scored on ${splitName(system.split)}. `,
      analysis?.error_count > 0 &&
        toErrors({}, `Read its errors (${count}${system.runs.length > 1 ? `, ${system.repeat} ${run.seed}` : ""})`),
    ),
    scoreCard(system, run),
    noteMeanings(system.notes, run.is_within_limit ? { [`limit:${run.limit}`]: " Here, every row was scored." } : {}),
    rivalChoices(system, run),
    seedChoices(system, run),
    warningList(run.warnings),
    others.length > 0 &&
      h(
        ".tiles.metrics",
        others.map(([name, value]) => metricTile(metricTitle(name), value, report.metrics[name].meaning)),
      ),
    grid(
      analysis?.parts.map((part) => labelsCard(part, toErrors)),
      analysis?.confusions.length > 0 && confusionsCard(analysis.confusions, toErrors),
      run.folds && foldsCard(system, run.folds),
      run.tables.map((one) => [scoreTableCard(one, toErrors), one.name === "coverage" && details.coverage.map(plain)]),
      details.training.map(plain),
    ),
    provenance(run),
    card(
      analysis ? `Errors: ${count}` : "Errors",
      null,
      analysis ? errorList(analysis, keys, await doubtsOn(system.task)) : noAnalysis(),
    ),
  ];
}
