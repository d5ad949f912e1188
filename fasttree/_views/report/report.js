// Expands the tree, and filters and sorts the leaves. The page can be read without this script.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const setOpen = (open) => all("#tree details").forEach((node) => (node.open = open));
document.getElementById("expand").onclick = window.onbeforeprint = () => setOpen(true);
document.getElementById("collapse").onclick = () => setOpen(false);
for (const link of all("td a")) {
  link.onclick = () => {
    let node = document.getElementById(link.hash.slice(1));
    while ((node = node.parentElement.closest("details"))) node.open = true;
  };
}
document.getElementById("filter").oninput = (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const row of all(".records tbody tr")) {
    row.hidden = !all(".text", row).some((cell) => cell.textContent.toLowerCase().includes(wanted));
  }
};
all(".records th").forEach((head, column, heads) => {
  head.onclick = () => {
    const sign = head.getAttribute("aria-sort") === "descending" ? 1 : -1;
    heads.forEach((other) => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = all(".records tbody tr").sort((first, second) => {
      const [a, b] = [first.cells[column], second.cells[column]];
      if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent);
      const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
      return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
    });
    const body = document.querySelector(".records tbody");
    rows.forEach((row) => body.append(row));
  };
});
