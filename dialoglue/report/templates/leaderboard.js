// The first view, and that of one task.

const MOST_TASKS_IN_FULL = 3;
const MOST_TRANSFER_ROWS = 6;
const ofTask = (entries, task) => entries.filter((entry) => entry.task === task);
const modelLink = (system) => [
  link({ view: "model", id: system.id }, breakable(system.model)),
  noteChips(system.notes),
];
const spread = (system) => system.std != null && h("small", ` ±\u00a0${fixed(system.std)}`);

const boardKey = () =>
  definitions([
    ["Score", "The mean over seeds, ± their standard deviation. 100 is perfect."],
    [
      "95% interval",
      "How far another sample of rows could move the score. With several seeds, it is the mean of their intervals.",
    ],
    [
      bestBadge(),
      "The highest score on the same rows, in the same setting and under the same rules. Where intervals overlap, the lead may be chance.",
    ],
  ]);

function intervalPlot(system, ticks) {
  const place = (value) => `${((100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0])).toFixed(2)}%`;
  const span = (values) => `left: ${place(Math.min(...values))}; right: calc(100% - ${place(Math.max(...values))})`;
  return h(
    ".plot",
    { "aria-hidden": "true" },
    ticks.map((tick) => h("i.rule", { style: `left: ${place(tick)}` })),
    h("i.bar", { style: span([0, system.mean]) }),
    h("i.whisker", { style: span(system.interval) }),
  );
}

function boardTable(task, rows) {
  const differ = (key) => distinct(rows.map((row) => row[key])).length > 1;
  const setting = (row) => [row.setting, differ("split") && h("small", ` on ${splitName(row.split)}`)];
  const trained = (row) => row.training_rows != null && h("small.below", counted(row.training_rows, "training row"));
  const versus = (row) =>
    row.leader && row.leader !== row.id && link({ view: "compare", a: row.leader, b: row.id }, "Compare with best");
  const axis = h(
    ".axis",
    { "aria-hidden": "true" },
    task.ticks.map((tick) => h("span", h("span", String(tick)))),
  );
  const score = (row) => [
    h("b", fixed(row.mean)),
    spread(row),
    differ("metric") && h("small.below", metricTitle(row.metric)),
  ];
  return table({
    id: `board-${task.name}`,
    label: `Leaderboard of ${task.name}`,
    rows,
    rowClass: (row, previous) =>
      `${row.leader === row.id ? "leader" : ""} ${previous && previous.contest !== row.contest ? "apart" : ""}`,
    columns: [
      {
        title: "Model",
        type: "model",
        value: (row) => row.model,
        cell: (row) => [modelLink(row), row.leader === row.id && bestBadge()],
      },
      { title: "Setting", type: "setting", value: (row) => row.setting, cell: (row) => [setting(row), trained(row)] },
      { ...numberColumn("Score", (row) => row.mean, score), type: "number score" },
      { title: "95% interval", type: "number interval", cell: (row) => range(row.interval) },
      { title: [h("span.unseen", "Plot"), axis], type: "wide plotted", cell: (row) => intervalPlot(row, task.ticks) },
      {
        title: "Runs",
        type: "number wide runs",
        value: (row) => row.runs.length,
        cell: (row) => counted(row.runs.length, row.repeat),
      },
      {
        title: "Seconds",
        type: "number wide runs",
        value: (row) => row.seconds,
        cell: (row) => (row.seconds == null ? "–" : whole(Math.round(row.seconds))),
      },
      { title: h("span.unseen", "Compare"), type: "wide versus", cell: versus },
    ],
  });
}

function boardCard(task, isInFull) {
  const all = ofTask(report.systems, task.name);
  const results = all.filter((system) => !system.is_trial);
  const transfers = results.filter((system) => system.target);
  const isFolded = here().view !== "task" && transfers.length > MOST_TRANSFER_ROWS;
  const rows = isFolded ? results.filter((system) => !system.target) : results;
  const metrics = distinct(results.map((system) => system.metric));
  const scored = distinct(results.map((system) => system.split))
    .map(splitName)
    .join(" and ");
  const further = [
    isFolded && counted(transfers.length, "transfer result"),
    ...STUDIES.filter(
      ({ key }) => !isInFull && !(isFolded && key === "transfer") && ofTask(report[key], task.name).length,
    ).map(({ key }) => key),
  ].filter(Boolean);
  const toTask = (words) => link({ view: "task", task: task.name }, words);
  return h(
    "section.card.board",
    h("h2", here().view === "task" ? "Leaderboard" : toTask(breakable(task.name))),
    aside(metrics.map((name) => [h("b", metricTitle(name)), ` on ${scored}. ${report.metrics[name].meaning} `])),
    rows.length > 0 && boardTable(task, rows),
    further.length > 0 && h("p.further", toTask(`More on ${task.name}: ${further.join(", ")} →`)),
  );
}

function glance(task) {
  const results = ofTask(report.systems, task.name).filter((system) => !system.is_trial);
  const standing = (system) => 1000 * !system.target + 500 * (system.split === "test") + system.mean;
  const highest = (entries) => entries.reduce((best, one) => (standing(one) > standing(best) ? one : best));
  // The easiest of several targets would say little, so their mean stands in.
  const means = ofTask(report.transfer, task.name).flatMap(({ rows, budgets }) => {
    const system = systems.get(rows[0].cells.find(Boolean).system);
    const mean = (cell, place) =>
      cell &&
      !cell.system && { ...system, mean: cell.mean, setting: `${budgets[place]}, ${rows.at(-1).target} targets` };
    return rows.at(-1).cells.map(mean).filter(Boolean);
  });
  const top = highest(results).target && means.length ? highest(means) : highest(results);
  return h(
    "a.tile",
    { href: address({ view: "task", task: task.name }) },
    h("span.name", breakable(task.name)),
    h("span.figure", fixed(top.mean)),
    meter(top.mean),
    h("small", metricTitle(top.metric)),
    h(
      "small",
      breakable(`${top.model}, ${top.setting}`),
      top.split !== "test" && `, on ${splitName(top.split)}`,
      noteChips(top.notes),
    ),
  );
}

function suiteCard() {
  const rivals = (row) => report.suites.filter((other) => other.contest === row.contest);
  const isBest = (row) => rivals(row).length > 1 && rivals(row).every((other) => other.average <= row.average);
  const parts = (row) =>
    between(
      Object.entries(row.tasks).map(([task, score]) => [link({ view: "task", task }, task), `\u00a0${fixed(score)}`]),
      ", ",
    );
  return card(
    "Suites",
    "The unweighted mean of the benchmark's official scores, for each model that was run on all of a suite's tasks.",
    table({
      id: "suites",
      label: "Suites",
      rows: report.suites,
      rowClass: (row) => (isBest(row) ? "leader" : ""),
      columns: [
        { title: "Model", value: (row) => row.model, cell: (row) => [systemName(row), isBest(row) && bestBadge()] },
        { title: "Suite", value: (row) => row.suite },
        { title: "Setting", value: (row) => `${row.setting}, ${splitName(row.split)}` },
        numberColumn(
          "Average",
          (row) => row.average,
          (row) => h("b", fixed(row.average)),
        ),
        { title: "Scores by task", type: "wide", cell: parts },
      ],
    }),
  );
}

const taskInFull = (task) => [
  boardCard(task, true),
  STUDIES.map((study) => studyOf(study, ofTask(report[study.key], task.name))),
];

function notesCard(rows) {
  const notes = new Map(
    rows
      .flatMap((row) => (row.is_trial ? [] : row.notes))
      .map((note) => [/^[\w.]+=/.test(note) ? "=" : note.split(":")[0], note]),
  );
  return notes.size > 0 && card("Notes beside a model's name", null, noteMeanings([...notes.values()]));
}

function leaderboardView() {
  const isSmall = report.tasks.length <= MOST_TASKS_IN_FULL;
  const runs = report.systems.reduce((sum, system) => sum + system.runs.length, 0);
  const models = distinct(report.systems.map((system) => system.model)).length;
  return [
    heading(
      [],
      "Leaderboard",
      `${counted(runs, "run")} of ${counted(models, "model")} on ${counted(report.tasks.length, "task")}. `,
      "Open a model to see which labels it gets wrong, and the texts behind each number.",
    ),
    !isSmall && [
      h("h2", "Each task's highest score"),
      h("nav.tiles", { "aria-label": "Tasks" }, report.tasks.map(glance)),
    ],
    report.suites.length > 0 && suiteCard(),
    !isSmall && h("h2.part", "All results"),
    boardKey(),
    report.tasks.map((task) => (isSmall ? taskInFull(task) : boardCard(task, false))),
    notesCard(report.systems),
  ];
}

function taskView({ task: name }) {
  const task = report.tasks.find((one) => one.name === name);
  return (
    task && [
      heading([["Leaderboard", {}]], breakable(name)),
      boardKey(),
      taskInFull(task),
      notesCard(ofTask(report.systems, name)),
    ]
  );
}
