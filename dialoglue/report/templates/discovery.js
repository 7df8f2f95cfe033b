// What `discover` found in a log: a map of its groups, and each group with its typical texts.

const [MAP_MARGIN, MAP_FILLED, MAP_LETTER, MAP_ROUNDS] = [24, 0.28, 6.6, 120];
const percent = (share) => `${share.toFixed(1)}%`;

// Gives each bubble an area by its messages, and pushes apart those that overlap.
function placedBubbles(bubbles, width, height) {
  const scale = (MAP_FILLED * width * height) / Math.PI / bubbles.reduce((sum, one) => sum + one.messages, 0);
  const placed = bubbles.map((one) => ({
    ...one,
    x: MAP_MARGIN + one.x * (width - 2 * MAP_MARGIN),
    y: MAP_MARGIN + one.y * (height - 2 * MAP_MARGIN),
    r: Math.min(Math.max(Math.sqrt(scale * one.messages), one.group == null ? 3 : 10), Math.min(width, height) / 4),
  }));
  for (let round = 0; round < MAP_ROUNDS; round++) {
    for (const [place, one] of placed.entries()) {
      for (const other of placed.slice(0, place)) {
        const [dx, dy] = [one.x - other.x || 0.1, one.y - other.y || 0.1];
        const push = Math.max((one.r + other.r + 3) / Math.hypot(dx, dy) - 1, 0) / 2;
        [one.x, one.y, other.x, other.y] = [one.x + push * dx, one.y + push * dy, other.x - push * dx, other.y - push * dy];
      }
      one.x = Math.min(Math.max(one.x, one.r + 2), width - one.r - 2);
      one.y = Math.min(Math.max(one.y, one.r + 2), height - one.r - 2);
    }
  }
  return placed;
}

function groupMap(found, id) {
  const width = Math.min(1110, document.documentElement.clientWidth - 56);
  const height = Math.min(Math.max(found.map.length * 14, 280), 560);
  const draw = (one) => {
    const group = found.groups[one.group];
    const name = one.intent ?? group.words.slice(0, 3).join(", ");
    const words = `${group ? `${one.group + 1}. ` : ""}${name}: ${percent((100 * one.messages) / found.messages)}`;
    const room = Math.floor((2 * one.r - 6) / MAP_LETTER);
    const word = one.intent ?? group.words[0];
    const fitted = room >= 4 && (word.length > room ? `${word.slice(0, room - 1)}…` : word);
    const lines = [group && String(one.group + 1), fitted].filter(isShown);
    const parts = [
      s("title", {}, words),
      s("circle", { cx: one.x, cy: one.y, r: one.r }),
      lines.map((line, place) => s("text", { x: one.x, y: one.y + 4 + 13 * (place - (lines.length - 1) / 2) }, line)),
    ];
    const kind = one.intent == null ? "new" : "known";
    if (!group) return s("g", { class: kind }, parts);
    const href = address({ view: "discovery", id, group: one.group + 1 });
    return s("a", { class: kind, href, "aria-label": words, "data-leads-to": "groups" }, parts);
  };
  const size = { class: "map", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Map of the groups" };
  return s("svg", size, placedBubbles(found.map, width, height).map(draw));
}

function groupBody(group) {
  const texts = (part) => part.map((text) => h("p.text", { dir: "auto" }, text));
  const more = group.examples.slice(3);
  const body = [
    h("h3", `${group.number}. `, h("span.text", { dir: "auto" }, group.words.join(", "))),
    texts(group.examples.slice(0, 3)),
    more.length > 0 && h("details", h("summary", `${more.length} more`), texts(more)),
    group.nearest != null &&
      h(
        "p",
        h("span.caption", group.intent == null ? "Nearest intent" : "Known intent"),
        " ",
        h("mark", breakable(group.nearest)),
      ),
  ];
  return [h("", body), h("p.id", h("span", h("b", percent(group.share))), " ", h("span", counted(group.rows, "message")))];
}

async function discoveryView({ id = "0", group }) {
  if (!/^\d+$/.test(id) || !report.discoveries[id]) return null;
  const found = await unpack(`discovery-${id}`);
  const groups = found.groups.map((one, place) => ({ ...one, number: place + 1 }));
  const fresh = groups.filter((one) => one.intent == null);
  const known = Object.values(found.known).reduce((sum, messages) => sum + messages, 0);
  const tile = (name, messages) => {
    const share = (100 * messages) / found.messages;
    return h(".tile", h("span.name", name), h("p.figure", percent(share)), meter(share), h("small", counted(messages, "message")));
  };
  return [
    heading(
      report.discoveries.length > 1 ? [["Discoveries", { view: "discoveries" }]] : [],
      ["Groups in ", breakable(found.log)],
      `${counted(fresh.length, "group")}${found.task ? ` that no intent of ${found.task} covers,` : ""} in ${counted(found.messages, "message")} with ${counted(found.texts, "distinct text")}.`,
    ),
    warningList(found.warnings),
    h(
      ".tiles",
      tile("In new groups", found.messages - known - found.strays),
      found.task && tile("Of known intents", known),
      tile("In no group", found.strays),
    ),
    found.map.length > 0 &&
      card(
        "Map",
        `Similar groups lie near each other, and a circle's area is the group's share of the messages.${found.task ? " New groups are coloured, and known intents are grey." : ""} Click a numbered group to read its texts.`,
        groupMap(found, id),
      ),
    h(
      "section.card",
      h("h2", { id: "groups", tabindex: -1 }, group ? "One group" : "Groups, largest first"),
      aside(
        "Each group is shown with its most distinctive words and its most typical texts. ",
        group && link({ view: "discovery", id, shown: "all" }, "Show all groups"),
      ),
      searchable({
        items: groups.filter((one) => !group || String(one.number) === group),
        noun: "group",
        empty: "No groups.",
        textsOf: (one) => [...one.words, ...one.examples],
        draw: groupBody,
      }),
    ),
  ];
}
