// Builds the tree's rows that are in view, and the source of one file. The address names that file.

const ROWS_AT_ONCE = 200;
const LINES_AT_ONCE = 2000;
const CONTEXT = 4;

const main = document.querySelector("main");
const [search, hideWhole] = main.querySelectorAll("input");
const tree = document.getElementById("tree");
const pane = document.getElementById("file");

const listRanges = (ranges) => ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

const files = JSON.parse(document.querySelector("script[type]").textContent);
for (const file of files) file.sought = file.path.toLowerCase();
const byPath = new Map(files.map((file) => [file.path, file]));

// Rounded down, so that only all is 100%.
function percent({ shown, lines }) {
  const share = Math.floor((shown * 100) / lines);
  return share === 0 && shown > 0 ? "<1%" : `${share}%`;
}

function worstFirst({ counts: a }, { counts: b }) {
  return a.shown * b.lines - b.shown * a.lines || b.lines - a.lines;
}

// The tree

function newFolder(name, path) {
  return { name, path, folders: new Map(), files: [], counts: { shown: 0, undecided: 0, lines: 0 } };
}

const root = newFolder("", "");
for (const file of files) {
  const parts = file.path.split("/");
  let folder = root;
  file.name = parts.pop();
  file.above = parts.map((part) => {
    const name = `${part}/`;
    if (!folder.folders.has(name)) folder.folders.set(name, newFolder(name, folder.path + name));
    folder = folder.folders.get(name);
    for (const key of Object.keys(folder.counts)) folder.counts[key] += file.counts[key];
    return folder;
  });
  folder.files.push(file);
}

// A filter hides rows, and never changes a folder's share.
let visible;
let isOpenAtFirst;
let current;
const opened = new Map();
const lengths = new Map();

function narrow() {
  const fits = pathFilter(search.value, main.dataset.folder);
  const chosen = files.filter((file) => fits(file.sought) && !(hideWhole.checked && file.counts.shown === file.counts.lines));
  visible = new Set(chosen.flatMap((file) => [file, ...file.above]));
  isOpenAtFirst = chosen.length <= 40;
  opened.clear();
  lengths.clear();
  main.querySelector("output").value = `${chosen.length} of ${plural(files.length, "file")}`;
}

function drawTree(focusAt) {
  const rows = document.createDocumentFragment();
  drawFolder(root, 0, rows);
  tree.replaceChildren(rows);
  const isAnyOpen = tree.querySelector("[aria-expanded=true]");
  document.getElementById("fold").textContent = isAnyOpen ? "Fold all" : "Unfold";
  tree.children[focusAt]?.firstChild.focus();
}

function drawFolder(folder, depth, rows) {
  const entries = [...folder.folders.values(), ...folder.files].filter((entry) => visible.has(entry)).sort(worstFirst);
  const length = lengths.get(folder) ?? ROWS_AT_ONCE;
  const add = (control) => {
    control.style.setProperty("--depth", Math.min(depth, 12));
    rows.append(element("li", {}, control));
  };
  for (const entry of entries.slice(0, length)) {
    if (!entry.folders) {
      const link = element("a", { href: `#${encodeURIComponent(entry.path)}` }, ...cells(entry.name, entry.counts));
      if (entry === current) link.ariaCurrent = "true";
      add(link);
      continue;
    }
    // A folder that holds only one other shares its row.
    let inner = entry;
    while (inner.files.length === 0 && inner.folders.size === 1) [inner] = inner.folders.values();
    const isOpen = opened.get(inner) ?? isOpenAtFirst;
    const button = treeButton(cells(inner.path.slice(folder.path.length), inner.counts), () => opened.set(inner, !isOpen));
    button.ariaExpanded = isOpen;
    add(button);
    if (isOpen) drawFolder(inner, depth + 1, rows);
  }
  if (entries.length > length) {
    const label = element("span", {}, `Show more of the other ${entries.length - length}`);
    add(treeButton([label], () => lengths.set(folder, length + ROWS_AT_ONCE * 2)));
  }
}

function cells(name, counts) {
  const bar = shareBar(counts.shown, counts.undecided, counts.lines);
  bar.title = `${counts.shown} of ${plural(counts.lines, "line")} shown, ${counts.undecided} undecided`;
  return [element("span", {}, element("bdi", {}, name)), bar, element("span", { className: "percent" }, percent(counts))];
}

function treeButton(children, act) {
  const button = element("button", { type: "button" }, ...children);
  button.addEventListener("click", () => {
    act();
    drawTree([...tree.children].indexOf(button.parentElement));
  });
  return button;
}

// The source

const numbersIn = (ranges) => ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, step) => first + step));

// Each line with its number, its state, and the words in its margin. A removed line stands where it stood.
function describeLines(file) {
  const texts = file.source === "" ? [] : file.source.split("\n");
  const lines = texts.map((text, at) => ({ text, number: at + 1, state: "uncounted", who: "" }));
  const markStates = (sets, lineAt) => {
    for (const [state, who] of [["not_shown", "not shown"], ["undecided", "undecided"], ["shown", ""]]) {
      for (const number of numbersIn(sets[state])) Object.assign(lineAt(number) ?? {}, { state, who });
    }
  };
  markStates(file, (number) => lines[number - 1]);
  for (const [name, ranges] of file.agents) {
    for (const line of numbersIn(ranges).map((number) => lines[number - 1] ?? {})) line.who = line.who ? `${line.who}, ${name}` : name;
  }
  if (!file.removed) return lines;
  const removed = new Map(numbersIn(file.removed.wanted).map((number, at) => [number, { text: file.removed_texts[at] ?? "", number: `−${number}`, isRemoved: true }]));
  markStates(file.removed, (number) => removed.get(number));
  const both = [];
  let old = 1;
  for (const line of lines) {
    for (; removed.has(old); old++) both.push(removed.get(old));
    both.push(line);
    if (line.state === "uncounted") old++;
  }
  return [...both, ...[...removed].filter(([number]) => number >= old).map(([, line]) => line)];
}

function sourceTable(file) {
  const lines = describeLines(file);
  const row = (at, isFirst) => {
    const { state, who, number, text, isRemoved } = lines[at];
    const startsRun = isFirst || who !== lines[at - 1].who;
    const cell = (className, words) => element("td", { className }, words);
    const made = element("tr", { className: state }, cell("who", startsRun ? who : ""), cell("number", number), cell("text", text));
    made.classList.toggle("removed", isRemoved === true);
    made.cells[0].title = who;
    if (startsRun && (state === "not_shown" || state === "undecided")) made.tabIndex = -1;
    return made;
  };
  // Lines that are not counted stay folded, but for a few around the others. So does the end of a long file.
  const isNeeded = (at) => lines.slice(Math.max(at - CONTEXT, 0), at + CONTEXT + 1).some((line) => line.state !== "uncounted");
  const rows = (from, to, isWanted) => {
    const made = [];
    for (let at = from; at < to; ) {
      let end = at;
      while (end < to && (made.length >= LINES_AT_ONCE || !isWanted(end))) end++;
      if (end === at) {
        made.push(row(at, at === from));
        at++;
      } else {
        made.push(fold(at, end, made.length >= LINES_AT_ONCE ? isWanted : () => true));
        at = end;
      }
    }
    return made;
  };
  const fold = (from, to, isWanted) => {
    const button = element("button", { type: "button" }, `Unfold lines ${lines[from].number}-${lines[to - 1].number}`);
    const made = element("tr", { className: "folded" }, element("td", { colSpan: 3 }, button));
    made.classList.toggle("hides_gap", lines.slice(from, to).some(({ state }) => state === "not_shown" || state === "undecided"));
    button.addEventListener("click", () => made.replaceWith(...rows(from, to, isWanted)));
    return made;
  };
  return element("table", { className: "lines" }, element("tbody", {}, ...rows(0, lines.length, isNeeded)));
}

function drawFile(file) {
  const { shown, undecided, lines } = file.counts;
  const next = element("button", { type: "button", disabled: shown === lines || file.source === null }, "Next gap (n)");
  next.addEventListener("click", () => goToGap(1));
  const title = element("div", {}, element("h2", {}, element("code", {}, element("bdi", {}, file.path))), next);
  const totals = `${shown} of ${plural(lines, "line")} shown (${percent(file.counts)}), ${lines - shown - undecided} not shown, ${undecided} undecided`;
  const facts = element("div", { className: "facts" });
  const say = (label, words) => facts.append(element("p", {}, element("b", {}, label), element("bdi", {}, words)));
  if (file.not_shown.length > 0) say("Not shown: ", listRanges(file.not_shown));
  if (file.removed?.not_shown.length > 0) say("Removed, and not shown: ", listRanges(file.removed.not_shown));
  if (file.item) say("A change with no lines: ", file.item);
  const inDoubt = [listRanges(file.undecided), file.removed?.undecided.length > 0 && `removed ${listRanges(file.removed.undecided)}`].filter(Boolean);
  if (inDoubt.length > 0) say("Undecided: ", `${inDoubt.join("; ")}, because ${file.reasons.join("; or ")}.`);
  for (const [name, ranges] of file.agents) say(`Shown to ${name}: `, listRanges(ranges));
  const body = file.source === null ? element("p", {}, `Its source is left out, because ${file.left_out}.`) : sourceTable(file);
  pane.replaceChildren(element("div", { className: "about" }, title, element("p", {}, totals)), facts, body);
}

let lastGap;

function goToGap(step) {
  const gaps = () => [...pane.querySelectorAll("tr[tabindex]")];
  while (step > 0 && gaps().at(-1) === (gaps().includes(lastGap) ? lastGap : undefined) && pane.querySelector(".hides_gap")) {
    pane.querySelector(".hides_gap button").click();
  }
  const all = gaps();
  const at = all.indexOf(lastGap);
  lastGap = all.at((at < 0 && step < 0 ? -1 : at + step) % all.length);
  lastGap?.focus();
  lastGap?.scrollIntoView({ block: "start" });
}

function followAddress(event) {
  const named = new URLSearchParams(`path=${location.hash.slice(1).replaceAll("+", "%2B")}`).get("path");
  current = byPath.get(named) ?? files[0];
  if (!current) return;
  if (byPath.has(named)) for (const folder of current.above) opened.set(folder, true);
  drawTree([...tree.children].indexOf(document.activeElement.parentElement));
  drawFile(current);
  if (event) pane.scrollIntoView({ block: pane.getBoundingClientRect().top < 0 ? "start" : "nearest" });
}

main.querySelector(".controls").addEventListener("input", () => {
  narrow();
  drawTree();
});

document.getElementById("fold").addEventListener("click", () => {
  const isAnyOpen = tree.querySelector("[aria-expanded=true]");
  opened.clear();
  // All of a large tree would be too many rows to draw, so only its top folders unfold.
  isOpenAtFirst = !isAnyOpen && visible.size <= ROWS_AT_ONCE * 5;
  if (!isAnyOpen) for (const folder of root.folders.values()) opened.set(folder, folder.files.length * root.folders.size <= ROWS_AT_ONCE * 10);
  drawTree();
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target === search) return;
  const row = event.target.closest("#tree li");
  const expanded = event.target.ariaExpanded;
  if (event.key === "/") search.focus();
  else if (event.key === "n" || event.key === "p") goToGap(event.key === "n" ? 1 : -1);
  else if (row && event.key === "ArrowDown") row.nextElementSibling?.firstChild.focus();
  else if (row && event.key === "ArrowUp") row.previousElementSibling?.firstChild.focus();
  else if ((event.key === "ArrowRight" && expanded === "false") || (event.key === "ArrowLeft" && expanded === "true")) event.target.click();
  else return;
  event.preventDefault();
});

addEventListener("hashchange", followAddress);
main.hidden = false;
document.getElementById("fold").hidden = root.folders.size === 0;
narrow();
followAddress();
