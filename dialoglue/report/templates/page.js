for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const current = heading.getAttribute("aria-sort");
    const descending = current ? current === "ascending" : numeric;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const order = (one, other) =>
      numeric
        ? (one.dataset.value ?? -1e9) - (other.dataset.value ?? -1e9)
        : one.textContent.localeCompare(other.textContent, undefined, { numeric: true });
    const body = heading.closest("table").tBodies[0];
    const column = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => order(a.cells[column], b.cells[column]) * (descending ? -1 : 1)));
  });
}

const chooser = document.getElementById("system");
const showChosen = () => {
  for (const section of document.querySelectorAll(".system")) section.hidden = section.id !== chooser.value;
};
chooser.addEventListener("change", showChosen);
showChosen();

for (const search of document.querySelectorAll("input[type=search]")) {
  search.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = [...search.closest("section").querySelectorAll(".errors tbody tr")];
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    search.nextElementSibling.value = words.length ? `${rows.filter((row) => !row.hidden).length} found` : "";
  });
}
