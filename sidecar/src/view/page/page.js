// The table of each task's files. All of a file's markup comes from the page's templates.

const ACCESS = ["opened", "opened_unattributed", "not_opened", "unknown"];

// How many of a folder's files are of each kind. Alike files share a template, so there are few kinds.
function kindsIn(folder) {
  if (!folder.kinds) {
    folder.kinds = new Map();
    for (const { kind } of folder.within) folder.kinds.set(kind, (folder.kinds.get(kind) ?? 0) + 1);
  }
  return [...folder.kinds];
}

// How many of a folder's files have all of these tags.
function count(folder, ...tags) {
  const fitting = kindsIn(folder).filter(([kind]) => tags.every((tag) => kind.tags.has(tag)));
  return fitting.reduce((sum, [, files]) => sum + files, 0);
}

function tally(folder, tags, ...among) {
  const counted = tags.map((tag) => [count(folder, tag, ...among), tag]).filter(([files]) => files > 0);
  return counted.map(([files, tag]) => `${files} ${tag}`).join(", ");
}

class FileTable extends Tree {
  constructor(box) {
    const kinds = [...box.querySelector("template").content.children].map((row) => ({
      row,
      tags: new Set(row.dataset.tags.split(" ")),
      notable: "notable" in row.dataset,
      named: "named" in row.dataset,
    }));
    const files = JSON.parse(box.querySelector("script").textContent).map(([path, kind, version, [shown, undecided, lines]]) => ({
      path,
      kind: kinds[kind],
      tags: kinds[kind].tags,
      version,
      counts: { shown, undecided, lines },
    }));
    super(box, files);
    this.rareMarks = ["notable", "named"].filter((mark) => files.filter((file) => file.kind[mark]).length <= FEW / 3);
    this.start();
  }

  // A share is of the same thing as the headline's: lines if those are known, and else the supplied files that were opened.
  shareOf(folder) {
    const { shown, undecided, lines } = folder.counts;
    if (this.root.counts.lines > 0) return { done: shown, doubt: undecided, all: lines };
    const supplied = (tag) => count(folder, "supplied", tag);
    return { done: supplied("opened") + supplied("opened_unattributed"), doubt: supplied("unknown"), all: count(folder, "supplied") };
  }

  // Folders come before files.
  compare(a, b) {
    if (!a.folders || !b.folders) {
      const rank = ({ kind }) => (kind ? 4 - 2 * kind.notable - kind.named : 0);
      return rank(a) - rank(b);
    }
    const fraction = ({ done, all }) => (all > 0 ? done / all : 2);
    const hasFalseClaim = (folder) => Math.min(count(folder, "contradicted"), 1);
    return hasFalseClaim(b) - hasFalseClaim(a) || fraction(this.shareOf(a)) - fraction(this.shareOf(b));
  }

  // A file that has a finding, or was given or reported by name, if only a few are so.
  isRare(entry) {
    const kinds = entry.folders ? kindsIn(entry).map(([kind]) => kind) : [entry.kind];
    return kinds.some((kind) => this.rareMarks.some((mark) => kind[mark]));
  }

  folderRow(folder, button) {
    const size = folder.within.length;
    const fitting = this.fitting.get(folder);
    const listed = ` ${plural(size, "file")}${fitting < size ? `, ${fitting} listed` : ""}`;
    const head = element("th", { scope: "row" }, button, element("span", { className: "none" }, listed));
    const falseClaims = count(folder, "contradicted");
    if (falseClaims > 0) head.append(element("span", { className: "badge error" }, plural(falseClaims, "false claim")));

    const { done, doubt, all } = this.shareOf(folder);
    const supplied = count(folder, "supplied");
    const words = [supplied > 0 ? tally(folder, ACCESS, "supplied") : tally(folder, ACCESS)];
    if (folder.counts.lines > 0) words.unshift(`${done} of ${all} ${this.box.dataset.counted} shown`);
    if (supplied > 0 && supplied < size) words.push(`${size - supplied} not supplied`);
    const observed = element("td", { className: "observed" }, words.filter(Boolean).join("; "));
    if (all > 0) observed.prepend(shareBar(done, doubt, all));
    const cell = (className, tags) => element("td", { className }, tally(folder, tags));
    return element("tr", { className: "folder" }, head, cell("supplied", ["supplied"]), observed, cell("reported", ["reported", "contradicted"]));
  }

  fileRow(file) {
    const row = file.kind.row.cloneNode(true);
    row.cells[0].prepend(element("code", { className: "handle" }, element("bdi", {}, file.name)));
    if (file.version) row.cells[1].append(element("small", {}, file.version));
    return row;
  }

  moreRow(button) {
    return element("tr", {}, element("th", { colSpan: 4, scope: "row" }, button));
  }
}

function unfoldLinkedChild() {
  const child = document.getElementById(location.hash.slice(1));
  if (child instanceof HTMLDetailsElement) child.open = true;
}

for (const child of document.querySelectorAll("details.child")) {
  child.open = remembered[child.id] ?? child.open;
  child.addEventListener("toggle", () => remember(child.id, child.open));
}
unfoldLinkedChild();
addEventListener("hashchange", unfoldLinkedChild);
// A link to where the address already points changes nothing there.
document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && unfoldLinkedChild());

// A child's table is built when it is first unfolded.
for (const box of document.querySelectorAll(".files")) {
  const fold = box.closest("details:not([open])");
  if (fold) fold.addEventListener("toggle", () => new FileTable(box), { once: true });
  else new FileTable(box);
}
