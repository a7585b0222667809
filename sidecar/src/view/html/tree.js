/* biome-ignore-all lint/correctness/noUnusedVariables: each page's own script follows this one */

// The tree of files on both pages, with its filter and its keys. It builds only the rows that are in view.

const ROWS_AT_ONCE = 100;
// So many files fit in view, so all their folders start open.
const FEW = 30;
// More rows than this would be slow to draw.
const MANY = 2000;
const collator = new Intl.Collator("en", { numeric: true });

// Whether a path fits what was typed. A word may start with `./`, or with the whole path of `folder`.
function pathFilter(typed, folder) {
  const start = `${folder.toLowerCase().replace(/\/$/, "")}/`;
  const text = typed.trim().toLowerCase();
  if (text === "." || (text.startsWith("/") && start.startsWith(text))) return (path) => !path.startsWith("/") || path.startsWith(text);
  for (const prefix of [start, "./"]) {
    if (text.startsWith(prefix)) return (path) => path.startsWith(text.slice(prefix.length));
  }
  const words = text.split(/\s+/);
  return (path) => words.every((word) => path.includes(word));
}

function newFolder(name, path) {
  return { name, path, folders: new Map(), files: [], within: [], counts: { shown: 0, undecided: 0, lines: 0 } };
}

// A path outside the working folder starts with a slash, which becomes a folder of its own.
function rootOf(files) {
  const root = newFolder("", "");
  for (const file of files) {
    const parts = file.path.split("/");
    file.name = parts.pop();
    file.sought = file.path.toLowerCase();
    file.above = [root];
    for (const part of parts) {
      const name = `${part}/`;
      const folder = file.above.at(-1);
      if (!folder.folders.has(name)) folder.folders.set(name, newFolder(name, folder.path + name));
      file.above.push(folder.folders.get(name));
    }
    file.above.at(-1).files.push(file);
    for (const folder of file.above) {
      folder.within.push(file);
      for (const key of Object.keys(folder.counts)) folder.counts[key] += file.counts[key];
    }
  }
  return root;
}

// A folder that holds only one other shares its row.
function innermost(folder) {
  let inner = folder;
  while (inner.files.length === 0 && inner.folders.size === 1) [inner] = inner.folders.values();
  return inner;
}

// Each file has a `path`, `counts` and `tags`. A page extends this class with:
// - `compare(a, b)`, which puts the worst entry of a folder first
// - `fileRow(file)`, `folderRow(folder, button)` and `moreRow(button)`, in each of which one element has the class `handle`
class Tree {
  constructor(box, files) {
    this.box = box;
    this.files = files;
    this.root = rootOf(files);
    const parts = ["input", "select", ".fold", "output", ".rows"].map((part) => box.querySelector(part));
    [this.input, this.select, this.foldButton, this.output, this.rows] = parts;
    box.querySelector(".controls").addEventListener("input", () => this.filter());
    this.input.addEventListener("keydown", (event) => this.leaveFilter(event));
    this.foldButton.addEventListener("click", () => this.foldAll());
    this.rows.addEventListener("keydown", (event) => this.move(event));
    this.rows.addEventListener("focusin", (event) => this.setTabStop(this.rowOf(event.target)));
  }

  start() {
    for (const part of this.box.querySelectorAll(":scope > [hidden]")) part.hidden = false;
    this.show(remembered[this.box.id] ?? {});
  }

  // Whether an entry is, or holds, one of a few files that must be in view at first.
  isRare() {
    return false;
  }

  // A filter hides rows, and never changes a folder's totals. `opened` and `lengths` are by a folder's path.
  show({ typed = "", tag = "", opened = new Map(), lengths = new Map(), isAllOpen }) {
    this.chosen = { typed, tag, opened, lengths, isAllOpen };
    this.input.value = typed;
    this.select.value = tag;
    const fitsPath = pathFilter(typed, this.box.dataset.folder);
    this.fitting = new Map();
    for (const file of this.files) {
      if ((tag && !file.tags.has(tag)) || !fitsPath(file.sought)) continue;
      for (const entry of [file, ...file.above]) this.fitting.set(entry, (this.fitting.get(entry) ?? 0) + 1);
    }
    this.size = this.fitting.get(this.root) ?? 0;
    this.output.value = `${this.size} of ${plural(this.files.length, "file")}`;
    this.draw();
  }

  // What was unfolded stays so. What was folded may hide a match.
  filter() {
    const opened = new Map([...this.chosen.opened].filter(([, isOpen]) => isOpen));
    this.show({ typed: this.input.value, tag: this.select.value, opened });
  }

  foldAll() {
    const isAllOpen = !this.rows.querySelector("[aria-expanded=true]");
    this.show({ typed: this.chosen.typed, tag: this.chosen.tag, isAllOpen });
  }

  // Whether all of a folder is wanted, and not only the rare files in it.
  isWanted(folder, depth) {
    const { typed, tag, opened, isAllOpen } = this.chosen;
    const byButton = isAllOpen && this.size > MANY ? depth === 0 : isAllOpen;
    const isFiltered = (typed.trim() !== "" || tag !== "") && this.size <= MANY;
    return opened.get(folder.path) ?? byButton ?? (this.size <= FEW || isFiltered || this.fitting.get(folder) === this.size || undefined);
  }

  entriesOf(folder) {
    folder.sorted ??= [...folder.folders.values(), ...folder.files].sort((a, b) => this.compare(a, b) || collator.compare(a.name, b.name));
    return folder.sorted.filter((entry) => this.fitting.has(entry));
  }

  // The files that fit the filter, in the order of the tree.
  listed(folder = this.root) {
    return this.entriesOf(folder).flatMap((entry) => (entry.folders ? this.listed(entry) : entry));
  }

  // Unfolds whatever hides a file's row.
  reveal(file) {
    if (!this.fitting.has(file) || file.row?.isConnected) return;
    for (const [depth, folder] of file.above.entries()) {
      const place = this.entriesOf(folder).indexOf(file.above[depth + 1] ?? file);
      this.chosen.opened.set(folder.path, true);
      if (place >= (this.chosen.lengths.get(folder.path) ?? ROWS_AT_ONCE)) this.chosen.lengths.set(folder.path, place + FEW);
    }
    this.draw();
  }

  draw(focusAt) {
    const rows = document.createDocumentFragment();
    this.drawFolder(this.root, 0, true, rows);
    this.rows.replaceChildren(rows);
    this.foldButton.hidden = this.root.folders.size === 0;
    this.foldButton.textContent = this.rows.querySelector("[aria-expanded=true]") ? "Fold all" : "Unfold";
    this.setTabStop(this.rows.children[focusAt ?? 0]);
    this.rows.children[focusAt]?.querySelector(".handle").focus({ preventScroll: true });
    remember(this.box.id, this.chosen);
  }

  drawFolder(folder, depth, isWanted, rows) {
    // A large folder that is open only for the sake of a few files starts with those, and shows few others.
    const all = this.entriesOf(folder);
    const isCut = !isWanted && all.length > FEW / 2;
    const rare = all.filter((entry) => (isCut || !entry.folders) && this.isRare(entry));
    const entries = [...new Set([...rare, ...all])];
    const length = this.chosen.lengths.get(folder.path) ?? (isCut ? rare.length + 3 : ROWS_AT_ONCE);
    const add = (row) => {
      row.dataset.depth = depth;
      row.style.setProperty("--depth", Math.min(depth, 12));
      rows.append(row);
    };
    for (const entry of entries.slice(0, length)) {
      if (!entry.folders) {
        entry.row = this.fileRow(entry);
        add(entry.row);
        continue;
      }
      const inner = innermost(entry);
      const isInnerWanted = this.isWanted(inner, depth);
      const isOpen = isInnerWanted ?? this.isRare(inner);
      const button = this.button(inner.path.slice(folder.path.length), () => this.chosen.opened.set(inner.path, !isOpen));
      button.ariaExpanded = isOpen;
      add(this.folderRow(inner, button));
      if (isOpen) this.drawFolder(inner, depth + 1, isInnerWanted, rows);
    }
    if (entries.length > length) {
      const showMore = () => this.chosen.lengths.set(folder.path, length + ROWS_AT_ONCE * 2);
      add(this.moreRow(this.button(`Show more of the other ${entries.length - length}`, showMore)));
    }
  }

  button(label, act) {
    const button = element("button", { type: "button", className: "handle" }, element("span", {}, element("bdi", {}, label)));
    button.addEventListener("click", () => {
      act();
      this.draw([...this.rows.children].indexOf(this.rowOf(button)));
    });
    return button;
  }

  rowOf(part) {
    return part.closest(".rows > *");
  }

  // Tab reaches one row, and the arrows the others.
  setTabStop(row) {
    for (const handle of this.rows.querySelectorAll(".handle")) handle.tabIndex = this.rowOf(handle) === row ? 0 : -1;
  }

  leaveFilter(event) {
    if (!["Escape", "Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    this.input.blur();
    this.rows.querySelector(".handle[tabindex='0']")?.focus();
  }

  move(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const rows = [...this.rows.children];
    const at = rows.indexOf(this.rowOf(event.target));
    const parent = rows.slice(0, at).findLast((above) => +above.dataset.depth < +rows[at].dataset.depth);
    const next = { ArrowDown: rows[at + 1], ArrowUp: rows[at - 1], ArrowLeft: parent, Home: rows[0], End: rows.at(-1) };
    if (event.key === { true: "ArrowLeft", false: "ArrowRight" }[event.target.ariaExpanded]) event.target.click();
    else if (event.key in next) next[event.key]?.querySelector(".handle").focus();
    else return;
    event.preventDefault();
  }
}

// Calls `act` for a key that is pressed alone, and is not being typed into a field.
function onKey(key, act) {
  document.addEventListener("keydown", (event) => {
    if (event.key !== key || event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
    event.preventDefault();
    act(event);
  });
}

onKey("/", ({ target }) => {
  const filter = (target.closest("details[open]:has(.controls)") ?? document).querySelector(".controls input");
  filter?.focus();
  filter?.select();
});
