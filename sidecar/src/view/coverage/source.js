// One file's source, with each line's state. Its gaps are the runs of lines that are not shown, or undecided.

const LINES_AT_ONCE = 2000;
const CONTEXT = 4;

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

const isGap = ({ state }) => state === "not_shown" || state === "undecided";

// biome-ignore lint/correctness/noUnusedVariables: the page's script follows this one
class Source {
  constructor(file) {
    this.lines = file.source === null ? [] : describeLines(file);
    // The place of each gap's first line.
    this.gaps = [...this.lines.keys()].filter((at) => isGap(this.lines[at]) && this.startsRun(at));
    this.rows = new Map();
    this.folds = new Set();
    this.table = element("table", { className: "lines" }, element("tbody", {}, ...this.build(0, this.lines.length, false)));
  }

  startsRun(at) {
    return this.lines[at].who !== this.lines[at - 1]?.who;
  }

  // Lines that are not counted stay folded, but for a few around the others.
  isNeeded(at) {
    return this.lines.slice(Math.max(at - CONTEXT, 0), at + CONTEXT + 1).some((line) => line.state !== "uncounted");
  }

  // So does the end of a long file.
  build(from, to, isAllWanted) {
    const made = [];
    for (let at = from; at < to; ) {
      let end = at;
      while (end < to && (made.length >= LINES_AT_ONCE || !(isAllWanted || this.isNeeded(end)))) end++;
      made.push(end === at ? this.row(at, at === from) : this.fold(at, end, isAllWanted || made.length < LINES_AT_ONCE));
      at = Math.max(end, at + 1);
    }
    return made;
  }

  row(at, isFirst) {
    const { state, who, number, text, isRemoved } = this.lines[at];
    const cell = (className, words) => element("td", { className }, words);
    const margin = cell("who", isFirst || this.startsRun(at) ? who : "");
    const made = element("tr", { className: state, tabIndex: -1 }, margin, cell("number", number), cell("text", text));
    made.classList.toggle("removed", isRemoved === true);
    this.rows.set(at, made);
    return made;
  }

  fold(from, to, isAllWanted) {
    const button = element("button", { type: "button" }, `Unfold lines ${this.lines[from].number}-${this.lines[to - 1].number}`);
    const fold = { from, to, isAllWanted, row: element("tr", { className: "folded" }, element("td", { colSpan: 3 }, button)) };
    this.folds.add(fold);
    button.addEventListener("click", () => this.unfold(fold, from).focus({ preventScroll: true }));
    return fold.row;
  }

  // Unfolds from `start` on, and gives the first new row.
  unfold(fold, start) {
    this.folds.delete(fold);
    const before = start > fold.from ? [this.fold(fold.from, start, fold.isAllWanted)] : [];
    const rows = this.build(start, fold.to, fold.isAllWanted);
    fold.row.replaceWith(...before, ...rows);
    return rows[0];
  }

  goTo(at) {
    const fold = [...this.folds].find(({ from, to }) => from <= at && at < to);
    if (fold) this.unfold(fold, Math.max(at - CONTEXT, fold.from));
    this.rows.get(at)?.focus({ preventScroll: true });
    this.rows.get(at)?.scrollIntoView({ block: "start" });
  }
}
