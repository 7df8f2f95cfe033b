// The texts behind a number: choosing errors by the address, and showing one.

const VERDICTS = {
  missed: "In the gold, and not predicted.",
  wrong: "Predicted with another name, value or extent than the gold's.",
  invented: "Predicted, and not in the gold.",
};

const TURN_OUTCOMES = {
  first: "the first error",
  new: "a new error",
  carried: "still wrong, from an earlier error",
  right: "right",
  unknown: "no new error",
};

const faultsOf = (error) => error.turns.flatMap((turn) => turn.faults);
const textsOf = (error) => error.turns.flatMap((turn) => turn.said).map(([, text]) => text);

function faultTest({ label, part, side, gold, predicted, sure, verdict }) {
  const sides = side === "lacks" || side === "adds" ? [side] : ["lacks", "adds"];
  return (fault) =>
    (!label || sides.some((key) => fault[key] === label)) &&
    (!part || fault.part === part) &&
    (!gold || (fault.is_confusion && fault.lacks === gold && (fault.adds ?? "") === (predicted ?? ""))) &&
    (!sure || fault.part !== "slot") &&
    (!verdict || fault.verdict === verdict);
}

function turnTest(keys) {
  const isAboutFaults = ["label", "part", "gold", "sure", "verdict"].some((key) => keys[key]);
  const isWanted = faultTest(keys);
  return (turn) =>
    (!isAboutFaults || turn.faults.some(isWanted)) &&
    (!keys.group || turn.groups.includes(keys.group)) &&
    (!keys.sure || (turn.confidence ?? 0) >= Number(keys.sure));
}

function errorsFor(analysis, keys) {
  const isWanted = turnTest(keys);
  return analysis.errors.filter((error) => error.turns.some(isWanted));
}

const captioned = (caption, content, type = "") =>
  h(`.line.${type}`, h("span.caption", caption), h("span.text", { dir: "auto" }, content));
const spoken = ([caption, text]) =>
  caption ? captioned(caption, text, "said") : h("p.text.said", { dir: "auto" }, text);

const tag = (slot, note) =>
  h("span.tag", slot && [" ", h("small", breakable(slot))], note && [" ", h("small.verdict", note)]);
const piece = ({ text, mark, slot, note }) => (mark ? h(`mark.${mark}`, text, tag(slot, note)) : text);

function faultLine(fault) {
  const side = (caption, value, mark) =>
    h(
      "span.side",
      h("span.caption", caption),
      " ",
      value == null ? h("i", "nothing") : h(`mark.${mark}`, { dir: "auto" }, breakable(value)),
    );
  return h(
    "li.fault",
    h(
      "span.what",
      h(`b.${fault.verdict}`, capital(fault.verdict)),
      ` ${fault.part}`,
      fault.name && [" ", h("code", breakable(fault.name))],
    ),
    side("Gold", fault.gold, fault.verdict === "missed" ? "missed" : "expected"),
    side("Predicted", fault.predicted, fault.verdict),
  );
}

function turnParts(turn) {
  const listed = turn.faults.filter((fault) => !fault.is_marked);
  return [
    turn.sides.length
      ? turn.sides.map(
          (side, place) => side.length > 0 && captioned(place ? "Predicted" : "Gold", side.map(piece), "marked"),
        )
      : turn.said.map(spoken),
    turn.given.map(([caption, text]) => h("p.given", `${caption}: `, h("b", breakable(text)))),
    turn.is_absent && h("p.given", "The model gave no prediction for this row."),
    listed.length > 0 && h("ul.faults", listed.map(faultLine)),
  ];
}

// A dialogue is shown whole, and its wanted turns stand out.
function errorBody(error, isWanted = () => true) {
  const numbered = (turn) =>
    h(
      ["right", "unknown"].includes(turn.outcome) || !isWanted(turn) ? ".turn" : ".turn.wanted",
      h("p.caption", `Turn ${turn.turn}: ${TURN_OUTCOMES[turn.outcome]}`),
      turnParts(turn),
    );
  return error.turns.map((turn) => (turn.turn == null ? turnParts(turn) : numbered(turn)));
}

function rowCaption(error, unit, doubt) {
  const { confidence } = error.turns[0];
  const parts = [
    breakable(unit === "row" ? error.id : `${unit} ${error.id}`),
    unit === "row" && confidence != null && `confidence ${fixed(confidence)}`,
  ];
  return h(
    "p.id",
    [...parts, doubt && link(doubt, "An audit doubts the gold")].filter(Boolean).map((part) => [h("span", part), " "]),
  );
}

function marksKey(errors) {
  const sample = (mark) => h(`mark.${mark}`, mark === "expected" ? "gold" : mark);
  const occurring = new Set(errors.flatMap(faultsOf).map((fault) => fault.verdict));
  return h(
    ".key",
    definitions([
      [sample("expected"), "The right answer, according to the data."],
      ...(errors.some((error) => error.turns[0].sides.length) ? [[sample("right"), "Predicted as in the gold."]] : []),
      ...Object.entries(VERDICTS)
        .filter(([verdict]) => occurring.has(verdict))
        .map(([verdict, meaning]) => [sample(verdict), meaning]),
    ]),
  );
}

const isCut = (analysis) => analysis.error_count > analysis.errors.length;
const noAnalysis = () => aside("This run's folder holds no errors that can be shown.");

function whyNone(analysis, { group }) {
  if (isCut(analysis)) return "None among the stored errors.";
  if (group?.startsWith("turn:") && !analysis.has_every_turn)
    return "No error begins in this turn. An error from an earlier turn can still lower its score.";
  return "No errors here.";
}

function errorList(analysis, keys, doubts) {
  const { unit } = analysis;
  const having = (verdict) => errorsFor(analysis, { ...keys, verdict });
  const verdicts = Object.keys(VERDICTS).filter((verdict) => having(verdict).length);
  const choices = [null, ...verdicts].map((verdict) =>
    choice(
      `verdict-${verdict}`,
      { verdict },
      (keys.verdict ?? null) === verdict,
      capital(verdict ?? "all"),
      " ",
      tally(having(verdict), textsOf),
    ),
  );
  const isWanted = turnTest(keys);
  return [
    isCut(analysis) &&
      aside(
        `Only the first ${whole(analysis.errors.length)} of the ${counted(analysis.error_count, `wrong ${unit}`)} are stored, so this list may be shorter than the counts above.`,
      ),
    unit !== "row" &&
      aside(
        "An error is listed at the turn where it begins. The scores also count the later turns in which the state is still wrong. ",
        !analysis.has_every_turn && "This run stored each dialogue only as far as its last new error.",
      ),
    verdicts.length > 0 && marksKey(having(null)),
    searchable({
      filters: (verdicts.length > 1 || keys.verdict) && h("nav.choices", { "aria-label": "Kind of error" }, choices),
      items: errorsFor(analysis, keys),
      noun: unit,
      empty: whyNone(analysis, keys),
      textsOf,
      draw: (error) => [h("", errorBody(error, isWanted)), rowCaption(error, unit, doubts(error))],
    }),
  ];
}

function errorsTitle({ label, side, gold, predicted, group, sure }) {
  const name = (text) => h("code", breakable(text ?? ""));
  if (gold) return [name(gold), " taken for ", name(predicted)];
  if (label)
    return [side === "lacks" ? "Not found: " : side === "adds" ? "Wrongly predicted: " : "Errors on ", name(label)];
  if (group) return [`Errors in ${group.split(":")[0]} `, name(group.slice(group.indexOf(":") + 1))];
  return sure ? `Errors with a confidence of ${sure} or more` : "Errors";
}

function labelSummary(analysis, keys) {
  const { id, seed, label, part } = keys;
  const scores = analysis.parts
    .filter((one) => !part || one.part === part)
    .flatMap((one) => one.rows)
    .find((row) => row.label === label);
  const count = (side) => tally(errorsFor(analysis, { label, part, side }), textsOf);
  const sides = [
    [null, "All"],
    ["lacks", "Not found"],
    ["adds", "Wrongly predicted"],
  ].map(([side, words]) =>
    choice(`side-${side}`, { side, verdict: null }, (keys.side ?? null) === side, words, " ", count(side)),
  );
  const swaps = analysis.errors.flatMap(faultsOf).filter((fault) => fault.is_confusion);
  const partners = (title, own, other) => {
    const names = swaps.filter((fault) => fault[own] === label).map((fault) => fault[other]);
    const ranked = distinct(names)
      .map((name) => [name, names.filter((one) => one === name).length])
      .sort((a, b) => b[1] - a[1]);
    const pair = (name) => (own === "lacks" ? { gold: label, predicted: name } : { gold: name, predicted: label });
    const links = ranked
      .slice(0, 6)
      .map(([name, times]) => [link({ view: "errors", id, seed, ...pair(name) }, breakable(name)), `\u00a0(${times})`]);
    return (
      links.length > 0 &&
      h("p", h("b", title), " ", between(links, ", "), ranked.length > 6 && ` and ${ranked.length - 6} more`)
    );
  };
  return [
    scores &&
      h(".tiles.metrics", [
        metricTile("F1", scores.f1, "It balances recall and precision."),
        metricTile("Recall", scores.recall, `The gold has it ${counted(scores.gold, "time")}. This share was found.`),
        metricTile(
          "Precision",
          scores.precision,
          `It was predicted ${counted(scores.predicted, "time")}. This share was right.`,
        ),
      ]),
    partners("It is taken for", "lacks", "adds"),
    partners("It is predicted in place of", "adds", "lacks"),
    h("nav.choices", { "aria-label": "Side of the error" }, sides),
  ];
}

async function errorsView(keys) {
  const opened = await openRun(keys.id, keys.seed);
  if (!opened) return null;
  const { system, run } = opened;
  const toModel = [`${system.model}, ${system.setting}`, { view: "model", id: system.id, seed: keys.seed }];
  const toLabel = (label) =>
    link({ view: "errors", id: system.id, seed: keys.seed, label }, "all errors on ", breakable(label));
  return [
    heading(
      [...taskTrail(system.task), toModel],
      errorsTitle(keys),
      systemName(system),
      ` on the ${splitName(system.split)} of ${system.task}, ${system.repeat} ${run.seed}.`,
      keys.gold && [" See also ", toLabel(keys.gold), "."],
    ),
    seedChoices(system, run),
    run.analysis && keys.label && labelSummary(run.analysis, keys),
    h("section.card", run.analysis ? errorList(run.analysis, keys, await doubtsOn(system.task)) : noAnalysis()),
  ];
}
