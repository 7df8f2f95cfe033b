// Showing a prediction of any kind.

const model = JSON.parse(document.getElementById("model").textContent);
const HUES = 5;

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const hueOf = (slot) => `hue-${Math.max(model.slots.indexOf(slot), 0) % HUES}`;
const said = (...children) => h("p.text.said", { dir: "auto" }, children);
const toolNames = (prediction) => (prediction.tool_calls ?? []).map((call) => call.function.name);
const placedSpans = (prediction) => (prediction.spans ?? []).filter((span) => span.start != null);

// Offsets count characters, of which an emoji is one. A span that overlaps another goes on a further line.
function markedText(text, spans) {
  const [characters, pieces, overlapping] = [[...text], [], []];
  const stretch = (start, end) => characters.slice(start, end).join("");
  let written = 0;
  for (const span of spans.toSorted((one, other) => one.start - other.start)) {
    if (span.start < written) {
      overlapping.push(span);
      continue;
    }
    const words = stretch(span.start, span.end);
    const tag = [breakable(span.slot), (span.value ?? words) !== words && ` = ${span.value}`];
    pieces.push(stretch(written, span.start), h(`mark.${hueOf(span.slot)}`, words, "\u00a0", h("small", tag)));
    written = span.end;
  }
  return [said(pieces, stretch(written)), overlapping.length > 0 && markedText(text, overlapping)];
}

// A tree such as [IN:RIDE at [SL:TIME two ] ], as boxes in boxes.
function nestedTree(parse) {
  const open = [said()];
  for (const token of parse.split(" ")) {
    if (token === "]" && open.length > 1) {
      open.pop();
    } else if (token.startsWith("[")) {
      const bracket = h(`span.bracket.${hueOf(token.slice(1))}`, h("small", breakable(token.slice(1))));
      open.at(-1).append(bracket);
      open.push(bracket);
    } else {
      open.at(-1).append(`${token} `);
    }
  }
  return open[0];
}

// The caption and the words of what was predicted for the whole text, if anything was.
function mainAnswer(prediction) {
  const noun = capital(model.noun);
  if ("labels" in prediction) return [`${noun}s`, prediction.labels?.join(", ") || "none"];
  if ("label" in prediction) return [noun, prediction.label ?? (prediction.abstained ? "too unsure to say" : "none")];
  if ("parse" in prediction) return ["Intent", prediction.parse?.split(" ")[0].slice(1) ?? "none"];
  if ("tool_calls" in prediction) return ["Calls", toolNames(prediction).join(", ") || "none"];
  if ("answer" in prediction) return ["Answer", String(prediction.choices[prediction.answer] ?? prediction.answer)];
  if ("score" in prediction) return ["Score", fixed(prediction.score)];
  return ["Slots", counted(placedSpans(prediction).length, "span")];
}

function verdict(prediction) {
  const [caption, words] = mainAnswer(prediction);
  const { in_scope: inScope, label_confidence: confidence = prediction.confidence } = prediction;
  const isRejected = model.out_of_scope != null && prediction.label === model.out_of_scope;
  const part = (title, figure, ...rest) => h("", h("p.caption", title), h("p.figure", figure), rest);
  const cut = model.threshold != null && ` Below ${fixed(model.threshold)}, a text is out of scope.`;
  const sureness = prediction.abstained
    ? `The model abstains, since this is below the server's threshold of ${percent(model.least_confidence)}.`
    : "How sure the model is of this answer.";
  return h(
    ".verdict",
    part(
      caption,
      breakable(words),
      isRejected && h("small", "The text is out of scope: none of the other intents fits it."),
    ),
    confidence != null && part("Confidence", percent(confidence), meter(100 * confidence), h("small", sureness)),
    inScope != null &&
      part(
        h("code", "in_scope"),
        fixed(inScope),
        meter(100 * inScope),
        h("small", "How much the text is like the model's training texts, from 0 to 1.", cut),
      ),
  );
}

function ranking({ ranking: entries, label: chosen, labels }) {
  const entry = ({ label, score }) =>
    h(
      (labels ?? [chosen]).includes(label) ? "li.chosen" : "li",
      h("span", breakable(label)),
      meter(100 * score),
      h("span.number", percent(score)),
    );
  return entries?.length > 0 && [h("h2.caption", "Ranking"), h("ol.ranking", entries.map(entry))];
}

const predictionParts = (prediction) => [
  prediction.parse ? nestedTree(prediction.parse) : markedText(prediction.text, placedSpans(prediction)),
  verdict(prediction),
  prediction.tool_calls?.map((call) => h("pre", `${call.function.name}(${call.function.arguments})`)),
  ranking(prediction),
];

const earlierText = (prediction) =>
  h("li", h("", markedText(prediction.text, placedSpans(prediction))), h("b", breakable(mainAnswer(prediction)[1])));

// A schema-guided turn has the state of its own services alone, so the others' stays as it was.
function statesOf(predictions) {
  let state = {};
  return predictions.map(({ state: own, services }) => {
    const others = Object.entries(state).filter(([slot]) => services && !services.includes(slot.split("-")[0]));
    return (state = { ...Object.fromEntries(others), ...own });
  });
}

function exchange({ system, text }, state, before) {
  const bubble = (speaker, words) =>
    h(`p.text.bubble.${speaker.toLowerCase()}`, { dir: "auto" }, h("span.unseen", `${speaker}: `), words);
  const changes = distinct([...Object.keys(state), ...Object.keys(before)])
    .filter((slot) => state[slot] !== before[slot])
    .map((slot) => h("li", breakable(slot), slot in state ? [" = ", h("b", state[slot])] : " is dropped"));
  return h("li", system && bubble("System", system), bubble("User", text), h("ul.names", changes));
}

function stateParts(state, before, { intents = {}, requested = [] }) {
  const row = ([slot, value]) => {
    const change = value !== before[slot] && (slot in before ? "changed" : "new");
    const name = h("th", { scope: "row" }, breakable(slot));
    return h(change ? "tr.changed" : "tr", name, h("td", value, change && [" ", h("small", change)]));
  };
  const titles = h("tr", h("th", { scope: "col" }, "Slot"), h("th", { scope: "col" }, "Value"));
  const listed = (title, names) =>
    names.length > 0 && [
      h("h3", title),
      h(
        "ul.names",
        names.map((name) => h("li", breakable(name))),
      ),
    ];
  return [
    h("h2", "State"),
    Object.keys(state).length
      ? h(
          ".table",
          h("table.short", { "aria-label": "State" }, h("thead", titles), h("tbody", Object.entries(state).map(row))),
        )
      : aside("No slot has a value yet."),
    listed(
      "Active intents",
      Object.entries(intents).map(([service, intent]) => `${service}: ${intent}`),
    ),
    listed("The user asks for", requested),
  ];
}
