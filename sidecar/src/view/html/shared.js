// What both pages' scripts use. Names only ever become text.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// biome-ignore lint/correctness/noUnusedVariables: the tree's script, and each page's own, follow this one
const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// biome-ignore lint/correctness/noUnusedVariables: as above
function shareBar(done, doubt, all) {
  const svg = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const percent = (part) => `${((part * 100) / Math.max(all, 1)).toFixed(2)}%`;
  const bar = svg("svg", { class: "bar", "aria-hidden": "true" });
  bar.append(svg("rect", { class: "done", width: percent(done), height: "100%" }));
  bar.append(svg("rect", { class: "doubt", x: percent(done), width: percent(doubt), height: "100%" }));
  return element("span", { className: "share" }, bar);
}

// What the reader has chosen. The page's place in the browser's history keeps it, so a reload or Back finds it again.
const remembered = history.state ?? {};

function remember(key, value) {
  remembered[key] = value;
  history.replaceState(remembered, "");
}

// Each link within the page makes a place of its own there.
addEventListener("popstate", () => history.replaceState(remembered, ""));

const theme = document.getElementById("theme");
const rootStyle = document.documentElement.style;
rootStyle.colorScheme = remembered.theme ?? "";
theme.hidden = false;
theme.addEventListener("click", () => {
  const isDark = remembered.theme ? remembered.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  remember("theme", isDark ? "light" : "dark");
  rootStyle.colorScheme = remembered.theme;
});
