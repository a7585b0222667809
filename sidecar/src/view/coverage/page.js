// The tree beside one file's source. The address names that file, as #PATH, or as #PATH&line=N to go to a line.

const main = document.querySelector("main");
const pane = document.getElementById("file");
const listRanges = (ranges) => ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
const addressOf = (file) => `#${encodeURIComponent(file.path)}`;

// Rounded down, so that only all is 100%.
function percent({ shown, lines }) {
  const share = Math.floor((shown * 100) / lines);
  return share === 0 && shown > 0 ? "<1%" : `${share}%`;
}

function shareCells(counts) {
  const bar = shareBar(counts.shown, counts.undecided, counts.lines);
  bar.title = `${counts.shown} of ${plural(counts.lines, "line")} shown, ${counts.undecided} undecided`;
  return [bar, element("span", { className: "percent" }, percent(counts))];
}

// Which lines have each state, as numbers. They can be many, so they start folded.
function facts(file) {
  const say = (label, words) => element("p", {}, element("b", {}, label), element("bdi", {}, words));
  const ranges = [
    ["Not shown: ", file.not_shown],
    ["Removed, and not shown: ", file.removed?.not_shown ?? []],
    ["Undecided: ", file.undecided],
    ["Removed, and undecided: ", file.removed?.undecided ?? []],
    ...file.agents.map(([name, lines]) => [`Shown to ${name}: `, lines]),
  ];
  const listed = ranges.filter(([, lines]) => lines.length > 0).map(([label, lines]) => say(label, listRanges(lines)));
  const made = element("div", { className: "facts" });
  if (file.item) made.append(say("A change with no lines: ", file.item));
  if (file.counts.undecided > 0) made.append(say("Lines are undecided ", `because ${file.reasons.join("; or ")}.`));
  if (file.source === null) made.append(element("p", {}, `Its source is left out, because ${file.left_out}.`));
  if (listed.length > 0) made.append(element("details", { open: file.source === null }, element("summary", {}, "Line numbers"), ...listed));
  return made;
}

class Browser extends Tree {
  compare({ counts: a }, { counts: b }) {
    return a.shown * b.lines - b.shown * a.lines;
  }

  fileRow(file) {
    const name = element("span", {}, element("bdi", {}, file.name));
    const link = element("a", { className: "handle", href: addressOf(file) }, name, ...shareCells(file.counts));
    if (file === this.current) link.ariaCurrent = "true";
    return element("li", {}, link);
  }

  folderRow(folder, button) {
    button.append(...shareCells(folder.counts));
    return element("li", {}, button);
  }

  moreRow(button) {
    return element("li", {}, button);
  }

  // In a diff, that is the worst. Elsewhere most files were never touched, and one that was read in part tells more.
  firstToShow() {
    const files = this.listed();
    return ("diff" in main.dataset ? undefined : files.find((file) => file.counts.shown > 0)) ?? files[0];
  }

  followAddress() {
    const address = new URLSearchParams(`path=${location.hash.slice(1).replaceAll("+", "%2B")}`);
    const named = this.files.find((file) => file.path === address.get("path"));
    // On a narrow screen, this has the source take the place of the tree.
    main.classList.toggle("at-file", named !== undefined);
    const file = named ?? this.current ?? this.firstToShow() ?? this.files[0];
    this.open(file);
    if (!named) return;
    this.reveal(file);
    if (!address.has("line")) return;
    // A line with no number stands for the first gap.
    const at = this.source.lines.findIndex(({ number }) => String(number).replace("−", "-") === address.get("line"));
    this.goTo(at >= 0 ? at : this.source.gaps[0]);
  }

  open(file) {
    if (file === this.current) return;
    this.current?.row?.firstChild.removeAttribute("aria-current");
    file.row?.firstChild.setAttribute("aria-current", "true");
    this.current = file;
    this.source = new Source(file);
    this.place = undefined;
    const { shown, undecided, lines } = file.counts;
    const button = (label, step) => element("button", { type: "button", onclick: () => this.goToGap(step), disabled: !this.hasGaps }, label);
    const buttons = element("span", {}, element("a", { className: "to-tree", href: "#" }, "All files"), button("Previous (p)", -1), button("Next gap (n)", 1));
    const title = element("div", {}, element("h2", { tabIndex: -1 }, element("code", {}, element("bdi", {}, file.path))), buttons);
    const totals = `${shown} of ${plural(lines, "line")} shown (${percent(file.counts)}), ${lines - shown - undecided} not shown, ${undecided} undecided`;
    pane.replaceChildren(element("div", { className: "about" }, title, element("p", {}, totals)), facts(file), this.source.table);
    pane.scrollTop = 0;
  }

  // A gap that has no line on the page, as in a file whose source is left out, is at the file's name.
  goTo(at) {
    this.place = at ?? -1;
    if (at === undefined) pane.querySelector("h2").focus({ preventScroll: true });
    else this.source.goTo(at);
    main.scrollIntoView({ block: "nearest" });
  }

  // From a file's last gap it goes on to the next file that has one, in the order of the tree.
  goToGap(step) {
    const inOrder = (list) => (step > 0 ? list : list.toReversed());
    const ahead = inOrder(this.source.gaps).find((at) => this.place === undefined || (at - this.place) * step > 0);
    if (ahead !== undefined) return this.goTo(ahead);
    const files = inOrder(this.listed());
    const start = files.indexOf(this.current) + (this.place === undefined ? 0 : 1);
    const next = [...files.slice(start), ...files].find((file) => file.tags.has("gap"));
    if (!next) return;
    history.replaceState(remembered, "", addressOf(next));
    this.followAddress();
    next.row?.scrollIntoView({ block: "nearest" });
    this.goTo(inOrder(this.source.gaps)[0]);
  }
}

if (main) {
  const files = JSON.parse(document.querySelector("script[type]").textContent);
  for (const file of files) file.tags = new Set(file.counts.shown < file.counts.lines ? ["gap"] : []);
  const browser = new Browser(document.getElementById("files"), files);
  browser.hasGaps = files.some((file) => file.tags.has("gap"));
  main.hidden = false;
  browser.start();
  browser.followAddress();
  onKey("n", () => browser.goToGap(1));
  onKey("p", () => browser.goToGap(-1));
  addEventListener("popstate", () => browser.followAddress());
  // The browser itself would scroll to the top, or to an element that has a file's name.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.hash !== location.hash) history.pushState(remembered, "", link.getAttribute("href"));
    browser.followAddress();
    // On a narrow screen the tree has gone, and the focus with it.
    if (link.closest("#tree") && !link.checkVisibility()) browser.goTo(undefined);
  });
}
