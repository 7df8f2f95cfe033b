// Drawing the view that the address names, and keeping the reader's place.

const main = document.querySelector("main");
const VIEWS = new Map([
  ["leaderboard", report.systems.length ? leaderboardView : report.audits.length ? auditView : discoveryView],
  ["task", taskView],
  ["model", modelView],
  ["errors", errorsView],
  ["compare", compareView],
  ["audit", auditView],
  ["discovery", discoveryView],
  ...STUDIES.map((study) => [study.key, () => studyView(study)]),
]);
if (report.audits.length === 1) VIEWS.set("audits", auditView);
if (report.discoveries.length === 1) VIEWS.set("discoveries", discoveryView);
const SECTION_OF = new Map([
  ["audit", "audits"],
  ["discovery", "discoveries"],
  ...STUDIES.map(({ key }) => [key, key]),
]);

let shownSubject = null;
let latest = 0;
let leadsTo = null;

// Between addresses with the same subject, the page stays where it is.
const subjectOf = (keys) =>
  JSON.stringify([
    keys.view,
    keys.task,
    keys.id,
    keys.a,
    keys.b,
    keys.row,
    keys.view === "errors" && [keys.label, keys.gold, keys.predicted, keys.group],
  ]);

// Such an address was taken at the list of texts, and so opens there.
const isOfList = (keys) => ["q", "verdict", "rows", "shown"].some((key) => keys[key]);

const lost = () =>
  heading([["Leaderboard", {}]], "This view is not in this report", "Its address may be from a report on other runs.");

function drawSections({ view }) {
  const current = SECTION_OF.get(view) ?? null;
  const sections = [null, ...STUDIES.map(({ key }) => key).filter((key) => report[key].length)];
  const entry = (key) =>
    h("a", { href: address({ view: key }), "aria-current": key === current && "page" }, capital(key ?? "leaderboard"));
  document.querySelector("header nav").replaceChildren(...(report.systems.length ? sections.map(entry) : []));
}

async function render(place) {
  const [keys, turn] = [here(), ++latest];
  main.setAttribute("aria-busy", "true");
  const content = (await VIEWS.get(keys.view ?? "leaderboard")?.(keys)) || lost();
  if (turn !== latest) return;
  const [focusKey, top, subject] = [document.activeElement?.dataset.key, scrollY, subjectOf(keys)];
  const query = main.querySelector("[type=search]")?.value ?? "";
  main.replaceChildren(h("", content));
  drawSections(keys);
  const [title, list] = [main.querySelector("h1"), main.querySelector(".list")];
  document.title = `${title.textContent} · dialoglue report`;

  if (place) {
    (main.querySelectorAll("a")[place.link] ?? title).focus({ preventScroll: true });
    scrollTo(0, place.top);
  } else if (document.getElementById(leadsTo)) {
    document.getElementById(leadsTo).focus({ preventScroll: true });
    document.activeElement.scrollIntoView();
  } else if (list && isOfList(keys) && (subject !== shownSubject || (keys.q ?? "") !== query)) {
    (list.querySelector("input") ?? title).focus({ preventScroll: true });
    list.scrollIntoView();
  } else if (subject === shownSubject) {
    scrollTo(0, top);
    ([...main.querySelectorAll("[data-key]")].find((one) => one.dataset.key === focusKey) ?? title).focus({
      preventScroll: !focusKey,
    });
  } else if (shownSubject !== null) {
    title.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  [shownSubject, leadsTo] = [subject, null];
  main.setAttribute("aria-busy", "false");
}

document.addEventListener("click", ({ target }) => {
  const followed = target.closest("a[href]");
  if (!followed) return;
  // Such a link was drawn before the search was typed.
  if (followed.matches(".choice")) {
    followed.hash = address({ ...Object.fromEntries(new URLSearchParams(followed.hash.slice(1))), q: here().q });
  }
  leadsTo = followed.dataset.leadsTo;
  history.replaceState({ top: scrollY, link: [...main.querySelectorAll("a")].indexOf(followed) }, "");
});
history.scrollRestoration = "manual";
addEventListener("hashchange", () => render(history.state));
render();
