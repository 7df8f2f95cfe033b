// What is made of several systems. Each study has a view of its own, and a part in that of each task.

const gainInterval = ({ gain_interval }) => gain_interval && h("small.below", `(${signedRange(gain_interval)})`);

function transferKey(studies) {
  const cells = studies.flatMap((study) => study.rows.flatMap((row) => row.cells)).filter(Boolean);
  const withSource = [
    ["Score", "The model trains on the source, and then on as many of the target's rows as the column says."],
    [
      "Target only",
      "The same model on the same target rows, without the source. It keeps the options of the transfer, so it can " +
        "differ from the recipe's plain run.",
    ],
    [
      "Gain",
      "The score minus target only, with its 95% interval. Blue is a gain, and orange a loss. If the interval includes 0, the gain may be chance.",
    ],
  ];
  const withoutSource = [
    [
      "Source not used",
      "This model has no weights to carry over, so it learns from the target's rows alone.",
    ],
  ];
  return definitions([
    ...(cells.some((cell) => !cell.ignores_source) ? withSource : []),
    ...(cells.some((cell) => cell.ignores_source) ? withoutSource : []),
    ["Trivial baseline", "The score of a constant prediction that ignores the text."],
  ]);
}

function transferCard(study) {
  const gain = (cell) => cell.mean - cell.target_only;
  const againstControl = (cell) => [
    h("small.below", `target only ${fixed(cell.target_only)}`),
    h("small.below.gain", `gain ${signed(gain(cell))}`),
    gainInterval(cell),
  ];
  const budget = (title, place) => ({
    title,
    type: "number heat",
    value: ({ cells }) => cells[place]?.mean,
    style: ({ cells }) => cells[place] && tint(gain(cells[place]) / 30),
    cell: ({ cells: { [place]: cell } }) =>
      cell && [
        h("b", cell.system ? link({ view: "model", id: cell.system }, fixed(cell.mean)) : fixed(cell.mean)),
        spread(cell),
        cell.ignores_source ? h("small.below", "Source not used") : againstControl(cell),
      ],
  });
  const floor = numberColumn("Trivial baseline", ({ cells }) => cells.find(Boolean).floor);
  const columns = [{ title: "Target", value: (row) => row.target }, floor, ...study.budgets.map(budget)];
  const id = `transfer-${report.transfer.indexOf(study)}`;
  const rowClass = (row) => (row.cells.find(Boolean).system ? "" : "apart");
  const figures = study.charts.map((chart) => figure(chart, `Score by training rows: ${study.rows.at(-1).target}`));
  return h(
    study.budgets.length > 3 ? "" : ".grid.uneven",
    card(breakable(study.title), null, table({ id, label: study.title, rows: study.rows, columns, rowClass })),
    figures,
  );
}

function sweepCard(sweep) {
  const [best] = sweep.trials;
  const first = systems.get(best.system);
  const title = between(
    [sweep.task, first.model, first.setting, sweep.fold != null && `fold ${sweep.fold}`],
    ", ",
  ).join("");
  const options = (trial) =>
    Object.entries(trial.options)
      .map(([key, value]) => `${key}=${inWords(value)}`)
      .join(", ");
  const scoreLink = (id, score) => link({ view: "model", id, seed: sweep.fold }, fixed(score));
  const tested = (trial) => {
    const system = systems.get(trial.tested);
    return system && (sweep.fold == null ? system.mean : system.runs.find((run) => run.seed === sweep.fold).score);
  };
  return card(
    breakable(title),
    `${metricTitle(first.metric)} under ${counted(sweep.trials.length, "set")} of options.`,
    table({
      id: `sweep-${report.sweeps.indexOf(sweep)}`,
      label: `Sweep of ${title}`,
      rows: sweep.trials,
      most: 10,
      rowClass: (trial) => (trial === best ? "leader" : ""),
      columns: [
        {
          title: "Options",
          value: options,
          cell: (trial) => [breakable(options(trial)), trial === best && bestBadge()],
        },
        numberColumn(
          `On ${splitName(first.split)}`,
          (trial) => trial.score,
          (trial) => scoreLink(trial.system, trial.score),
        ),
        numberColumn("On test rows", tested, (trial) => (trial.tested ? scoreLink(trial.tested, tested(trial)) : "–")),
      ],
    }),
  );
}

function diagnosticsCard(study) {
  const scores = study.systems.map((id, place) => ({
    ...numberColumn(
      systemName(systems.get(id)),
      (row) => row.scores[place],
      (row) => link({ view: "errors", id, group: `category:${row.category}` }, fixed(row.scores[place])),
    ),
    type: "number heat",
    style: (row) => tint(row.scores[place] / 100),
  }));
  const columns = [
    { title: "Category", value: (row) => row.category },
    numberColumn(
      "Rows",
      (row) => row.rows,
      (row) => whole(row.rows),
    ),
    ...scores,
  ];
  const id = `diagnostics-${report.diagnostics.indexOf(study)}`;
  return card(study.task, null, table({ id, label: `Categories of ${study.task}`, rows: study.rows, columns }));
}

const auditTile = (audit) =>
  h(
    "a.tile",
    { href: address({ view: "audit", id: report.audits.indexOf(audit) }) },
    h("span.name", breakable(audit.task)),
    h("small", `${capital(splitName(audit.split))}, checked by ${audit.model}`),
  );

const discoveryTile = (found) =>
  h(
    "a.tile",
    { href: address({ view: "discovery", id: report.discoveries.indexOf(found) }) },
    h("span.name", breakable(found.log)),
    h("small", counted(found.groups, "group"), found.task && `, compared with ${found.task}`),
  );

const STUDIES = [
  {
    key: "curves",
    lead: "How the score grows with the training rows. Click a point to open its model.",
    draw: (charts) => grid(charts.map((chart) => figure(chart))),
  },
  {
    key: "transfer",
    lead: "How much a model gains on a target from first learning other domains or another task.",
    draw: (studies) => [transferKey(studies), studies.map(transferCard)],
  },
  {
    key: "sweeps",
    lead: "One model under several options. The winner's score is too high on the rows that chose it, so judge the winner on other rows.",
    draw: (sweeps) => grid(sweeps.map(sweepCard)),
  },
  {
    key: "diagnostics",
    lead: "Matthews correlation in each linguistic category, as the mean over seeds. Chance is 0. Click a score to see its errors.",
    draw: (studies) => studies.map(diagnosticsCard),
  },
  {
    key: "audits",
    lead: "Checks of the data itself, for rows whose label is probably wrong.",
    draw: (audits) => h(".tiles", audits.map(auditTile)),
  },
  {
    key: "discoveries",
    lead: "Logs of live traffic, with the groups of messages that no intent covers.",
    draw: (discoveries) => h(".tiles", discoveries.map(discoveryTile)),
  },
];

const studyOf = (study, entries) =>
  entries.length > 0 && h("section", h("h2.part", capital(study.key)), aside(study.lead), study.draw(entries));

const studyView = (study) => [heading([], capital(study.key), study.lead), study.draw(report[study.key])];
