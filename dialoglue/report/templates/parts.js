// The report's data, its addresses, and the small parts that every view uses.

const report = JSON.parse(document.getElementById("overview").textContent);
const systems = new Map(report.systems.map((system) => [system.id, system]));
const unpacked = new Map();

function unpack(name) {
  if (!unpacked.has(name)) {
    const bytes = Uint8Array.from(atob(document.getElementById(`block-${name}`).textContent), (c) => c.charCodeAt(0));
    unpacked.set(name, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }
  return unpacked.get(name);
}

// All that decides a view stands in its address, after the #.
const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const address = (keys) => `#${new URLSearchParams(Object.entries(keys).filter(([, value]) => (value ?? "") !== ""))}`;

const link = (keys, ...children) => h("a", { href: address(keys) }, children);
const signed = (value) => (Math.abs(value) < 0.005 ? "" : value > 0 ? "+" : "−") + fixed(Math.abs(value));
const inWords = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const metricTitle = (name) => report.metrics[name].title;
const range = ([low, high]) => `${fixed(low)} to ${fixed(high)}`;
const grid = (...children) => h(".grid", children);
const noteChips = (notes) => notes.map((note) => [" ", h("span.note", breakable(note))]);
const systemName = (system) => [breakable(system.model), noteChips(system.notes)];
const signedRange = ([low, high]) => `${signed(low)} to ${signed(high)}`;
const splitName = (split) => (split === "all" ? "all rows" : `${split} rows`);
const bestBadge = (words = "best") => [" ", h("span.best", `★ ${words}`)];

function heading(trail, title, ...lead) {
  const steps = trail.map(([name, keys]) => link(keys, name));
  return h(
    ".heading",
    steps.length > 0 && h("nav.trail", { "aria-label": "Path" }, between(steps, " / ")),
    h("h1", { tabindex: -1 }, title),
    lead.length > 0 && h("p.lead", lead),
  );
}

const taskTrail = (task) => [
  ["Leaderboard", {}],
  [task, { view: "task", task }],
];

// A link that changes a part of the present view. Its key lets the keyboard's focus find it again.
function choice(key, changes, isCurrent, ...children) {
  const attributes = { href: address({ ...here(), shown: null, ...changes }), "data-key": key };
  return h("a.choice", { ...attributes, "aria-current": isCurrent && "true" }, children);
}

// A change that is not worth a step of its own in the browser's history.
function adjust(changes) {
  history.replaceState(history.state, "", address({ ...here(), ...changes }));
}

const adjuster = (key, changes, ...children) =>
  h("button", { "data-key": key, onclick: () => (adjust(changes), render()) }, children);

const definitions = (pairs) =>
  h(
    "dl.terms",
    pairs.map(([term, meaning]) => h("", h("dt", term), h("dd", meaning))),
  );

function noteMeanings(notes, remarks = {}) {
  const meaning = (note) =>
    /^[\w.]+=/.test(note)
      ? "This option differs from the recipe's default, or from other runs of the recipe."
      : (Object.hasOwn(report.notes, note.split(":")[0]) && report.notes[note.split(":")[0]]) ||
        "This is the run's folder. It is shown since another folder holds the same run with a different score.";
  return notes.length > 0 && definitions(notes.map((note) => [noteChips([note]), [meaning(note), remarks[note]]]));
}

// The tint is kept light, so that the text on it stays readable.
const tint = (strength) =>
  `background: rgb(var(--${strength >= 0 ? "gain" : "loss"}) / ${(0.3 * Math.min(Math.abs(strength), 1)).toFixed(2)})`;
