// An audit of the data: the rows whose label is probably wrong, and the labels that need work.

// Gives the address of an audit's entry for an error's row, if it has one. An id may since have gone to another text.
async function doubtsOn(task) {
  const doubts = new Map();
  for (const [id, entry] of report.audits.entries()) {
    if (entry.task !== task) continue;
    for (const row of (await unpack(`audit-${id}`)).suspects)
      doubts.set(`${row.id}\n${row.text}`, { view: "audit", id, row: row.id });
  }
  const rowId = (error, turn) => (turn.turn == null ? error.id : `${error.id}:${turn.turn}`);
  return (error) =>
    error.turns
      .flatMap((turn) => turn.said.map(([, text]) => doubts.get(`${rowId(error, turn)}\n${text}`)))
      .find(Boolean);
}

function suspectBody(suspect) {
  const side = (caption, mark, words) =>
    h("span.side", h("span.caption", caption), " ", h(`mark.${mark}`, breakable(words)));
  const near = (row) => h("p.text", { dir: "auto" }, row.text, " ", h("mark.right", breakable(row.label)));
  const body = [
    suspect.context.map((text) => captioned("Context", text)),
    spoken(["", suspect.text]),
    h(
      "ul.faults",
      h(
        "li.fault",
        h("span.what", capital(suspect.reasons.join("; "))),
        side("Labelled", "right", suspect.label),
        side("Suggested", "suggested", suspect.suggested),
      ),
    ),
    suspect.nearest.length > 0 &&
      h("details", h("summary", counted(suspect.nearest.length, "nearest row")), suspect.nearest.map(near)),
  ];
  return [h("", body), h("p.id", h("span", `score ${fixed(suspect.score)}`), " ", h("span", breakable(suspect.where)))];
}

async function auditView({ id = "0", row, labels }) {
  if (!/^\d+$/.test(id) || !report.audits[id]) return null;
  const audit = await unpack(`audit-${id}`);
  const toSuspects = (names, content) =>
    h("a", { href: address({ view: "audit", id, labels: names.join("\n") }), "data-leads-to": "suspects" }, content);
  const names = labels?.split("\n");
  const words = (suspect) => [suspect.label, suspect.suggested].flatMap((label) => [label, ...label.split(/, |=/)]);
  const suspects = audit.suspects.filter(
    (suspect) => (!row || suspect.id === row) && (!names || names.every((name) => words(suspect).includes(name))),
  );
  const count = (title, key) =>
    numberColumn(
      title,
      (entry) => entry[key],
      (entry) => whole(entry[key]),
    );
  const pairs = table({
    id: "confusable",
    label: "Hard to tell apart",
    rows: audit.confusable,
    most: 8,
    columns: [
      {
        title: "Labels",
        value: (pair) => pair.labels[0],
        cell: (pair) => toSuspects(pair.labels, breakable(pair.labels.join(" and "))),
      },
      count("Rows confused", "rows"),
      numberColumn("% of their rows", (pair) => pair.share),
    ],
  });
  const scarce = table({
    id: "scarce",
    label: "Need more examples",
    rows: audit.needs_examples,
    most: 8,
    columns: [
      { title: "Label", value: (one) => one.label, cell: (one) => toSuspects([one.label], breakable(one.label)) },
      count("Rows", "rows"),
      count("Distinct texts", "texts"),
      numberColumn("Recall", (one) => one.recall),
    ],
  });
  return [
    heading(
      report.audits.length > 1 ? [["Audits", { view: "audits" }]] : [],
      ["Audit of ", breakable(audit.task)],
      `${counted(audit.suspect_rows, "suspect")} in ${counted(audit.rows, "row")}. In ${audit.folds}-fold cross-validation, ${audit.model} agrees with the labels of ${fixed(audit.agreement)}% of the rows.`,
    ),
    warningList(audit.warnings),
    !row &&
      grid(
        audit.confusable.length > 0 &&
          card(
            "Hard to tell apart",
            "The model often confuses these labels. Merge them, or make their examples more distinct. Click a pair to see its suspects.",
            pairs,
          ),
        audit.needs_examples.length > 0 &&
          card(
            "Need more examples",
            "These labels have few distinct texts, or a low recall. Click a label to see its suspects.",
            scarce,
          ),
      ),
    h(
      "section.card",
      h(
        "h2",
        { id: "suspects", tabindex: -1 },
        "Suspects, likeliest first",
        names && [": ", breakable(names.join(" and "))],
      ),
      aside(
        "A suspect is a row whose label may be wrong, so read it before you change it. Its score runs from 0.5 (worth a look) to 1 (the same text has two different labels). ",
        audit.suspect_rows > audit.suspects.length && `The audit kept only the first ${whole(audit.suspects.length)}. `,
        (row || names) && link({ view: "audit", id, shown: "all" }, "Show all suspects"),
      ),
      searchable({
        items: suspects,
        noun: "suspect",
        empty: "No suspects.",
        textsOf: (one) => [one.text, ...one.context],
        draw: suspectBody,
      }),
    ),
  ];
}
