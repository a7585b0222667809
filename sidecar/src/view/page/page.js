// Builds the rows that are in view. Names only ever become text, and all markup comes from the page's templates.

const PAGE = 100;
const ACCESS = ["opened", "opened_unattributed", "not_opened", "unknown"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function newFolder(name, path) {
  return { name, path, folders: new Map(), files: [], size: 0, notable: 0, kinds: new Map() };
}

// A path outside the working folder starts with a slash, which becomes a folder of its own.
function treeOf(files) {
  const root = newFolder("", "");
  for (const file of files) {
    let folder = root;
    for (let depth = 0; ; depth++) {
      folder.size++;
      folder.notable += file.kind.notable;
      folder.kinds.set(file.kind, (folder.kinds.get(file.kind) ?? 0) + 1);
      if (depth === file.parts.length - 1) break;
      const name = `${file.parts[depth]}/`;
      if (!folder.folders.has(name)) folder.folders.set(name, newFolder(name, folder.path + name));
      folder = folder.folders.get(name);
    }
    folder.files.push(file);
  }
  return root;
}

// A folder that holds only one other shares its row.
function joined(folder) {
  let inner = folder;
  let name = folder.name;
  while (inner.files.length === 0 && inner.folders.size === 1) {
    [inner] = inner.folders.values();
    name += inner.name;
  }
  return { ...inner, name };
}

function tally(folder, tags) {
  const count = (tag) => [...folder.kinds].reduce((sum, [kind, files]) => sum + (kind.tags.has(tag) ? files : 0), 0);
  const counted = tags.map((tag) => [count(tag), tag]).filter(([files]) => files > 0);
  return counted.map(([files, tag]) => `${files} ${tag}`).join(", ");
}

class FileTable {
  constructor(box) {
    const kinds = [...box.querySelector("template").content.children].map((row) => ({
      row,
      tags: new Set(row.dataset.tags.split(" ")),
      notable: "notable" in row.dataset,
    }));
    this.files = JSON.parse(box.querySelector("script").textContent).map(([path, kind, version]) => ({
      parts: path.split("/"),
      sought: path.toLowerCase(),
      kind: kinds[kind],
      version,
    }));
    [this.input, this.select, this.output, this.body] = ["input", "select", "output", "tbody"].map((tag) =>
      box.querySelector(tag),
    );
    for (const part of box.querySelectorAll(":scope > [hidden]")) part.hidden = false;
    box.querySelector(".controls").addEventListener("input", () => this.narrow());
    this.body.addEventListener("keydown", (event) => this.move(event));
    this.narrow();
  }

  narrow() {
    const words = this.input.value.toLowerCase().split(/\s+/);
    const tag = this.select.value;
    const fits = (file) => (!tag || file.kind.tags.has(tag)) && words.every((word) => file.sought.includes(word));
    this.root = treeOf(this.files.filter(fits));
    // What the reader has folded, unfolded or lengthened, by path.
    this.opened = new Map();
    this.lengths = new Map();
    this.output.value = `${this.root.size} of ${this.files.length} files`;
    this.draw();
  }

  isOpen(folder) {
    const atFirst = this.root.size <= PAGE || (folder.notable > 0 && this.root.notable <= PAGE);
    return this.opened.get(folder.path) ?? atFirst;
  }

  draw(focusAt) {
    const rows = document.createDocumentFragment();
    this.drawFolder(this.root, 0, rows);
    this.body.replaceChildren(rows);
    this.body.rows[focusAt]?.querySelector("th > button, th > code").focus();
  }

  drawFolder(folder, depth, rows) {
    const folders = [...folder.folders.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const rank = (entry) => (entry.kind ? (entry.kind.notable ? 0 : 3) : entry.notable > 0 ? 1 : 2);
    const entries = [...folder.files, ...folders].sort((a, b) => rank(a) - rank(b));
    // A folder that is open only for the sake of a few files shows few others.
    const isForced = depth > 0 && this.root.size > PAGE && !this.opened.has(folder.path);
    const atFirst = isForced ? entries.filter((entry) => rank(entry) < 2).length + 3 : PAGE;
    const length = this.lengths.get(folder.path) ?? atFirst;
    const add = (row) => {
      row.dataset.depth = depth;
      row.style.setProperty("--depth", Math.min(depth, 12));
      rows.append(row);
    };
    for (const entry of entries.slice(0, length)) {
      const inner = entry.kind ? null : joined(entry);
      add(inner ? this.folderRow(inner) : this.fileRow(entry));
      if (inner && this.isOpen(inner)) this.drawFolder(inner, depth + 1, rows);
    }
    if (entries.length > length) {
      const more = this.button(`Show more of the other ${entries.length - length}`, () =>
        this.lengths.set(folder.path, length + PAGE * 2),
      );
      add(element("tr", {}, element("th", { colSpan: 4, scope: "row" }, more)));
    }
  }

  button(label, act) {
    const button = element("button", { type: "button" }, element("bdi", {}, label));
    button.addEventListener("click", () => {
      act();
      this.draw(button.closest("tr").sectionRowIndex);
    });
    return button;
  }

  folderRow(folder) {
    const button = this.button(folder.name, () => this.opened.set(folder.path, !this.isOpen(folder)));
    button.ariaExpanded = this.isOpen(folder);
    const size = element("span", { className: "none" }, ` ${folder.size} file${folder.size === 1 ? "" : "s"}`);
    const cell = (className, tags) => element("td", { className }, tally(folder, tags));
    const cells = [cell("supplied", ["supplied"]), cell("observed", ACCESS), cell("reported", ["reported", "contradicted"])];
    return element("tr", { className: "folder" }, element("th", { scope: "row" }, button, size), ...cells);
  }

  fileRow(file) {
    const row = file.kind.row.cloneNode(true);
    row.cells[0].prepend(element("code", { tabIndex: -1 }, element("bdi", {}, file.parts.at(-1))));
    if (file.version) row.cells[1].append(element("small", {}, file.version));
    return row;
  }

  // The arrow keys, as in any tree.
  move(event) {
    const row = event.target.closest("tr");
    const expanded = event.target.ariaExpanded;
    let next;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if ((event.key === "ArrowRight" && expanded === "false") || (event.key === "ArrowLeft" && expanded === "true")) {
      event.target.click();
    } else if (event.key === "ArrowLeft") {
      next = [...this.body.rows].slice(0, row.sectionRowIndex).findLast((above) => +above.dataset.depth < +row.dataset.depth);
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      next = event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling;
    } else {
      return;
    }
    event.preventDefault();
    next?.querySelector("th > button, th > code").focus();
  }
}

// A child's table is built when it is first unfolded.
for (const box of document.querySelectorAll(".files")) {
  const fold = box.closest("details:not([open])");
  if (fold) fold.addEventListener("toggle", () => new FileTable(box), { once: true });
  else new FileTable(box);
}

document.addEventListener("click", (event) => {
  const child = document.getElementById(event.target.closest("a")?.hash.slice(1));
  if (child instanceof HTMLDetailsElement) child.open = true;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    (event.target.closest("details.child[open]") ?? document).querySelector(".files input")?.focus();
  }
});

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
