"""Looks at a page in Chromium. Usage: browse.py PAGE SCENARIO. Screenshots go to SIDELIGHT_TEST_SHOTS, if it is set."""

import os
import re
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

URL, SCENARIO = Path(sys.argv[1]).resolve().as_uri(), sys.argv[2]
complaints = []


def visit(browser, url=URL, **options):
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}, **options})
    page.on("request", lambda request: request.url == url or complaints.append(request.url))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    page.goto(url)
    return page


def shoot(page, name):
    if folder := os.environ.get("SIDELIGHT_TEST_SHOTS"):
        page.screenshot(path=f"{folder}/{SCENARIO}-{name}.png", full_page=True)


def row(within, name):
    return within.locator(
        f"tbody tr:has(> th > code:text-is('{name}')), tbody tr:has(> th > code > :text-is('{name}'))"
    )


def style(locator, *properties):
    return locator.evaluate("(e, names) => names.map(name => getComputedStyle(e)[name])", list(properties))


def extent(bar):
    return [round(float(bar.get_attribute(name).rstrip("%"))) for name in ("x", "width")]


def review(browser):
    page = visit(browser)
    assert page.locator("h2").all_inner_texts() == ["Findings", "In the worker's words", "Files", "Timeline"]
    expect(page.locator(".finding").first).to_contain_text(re.compile("claims a file that it never opened.*C: claimed"))
    expect(page.locator(".finding").first).to_be_in_viewport()
    expect(page.locator("#words")).to_contain_text("B, not_read: out of scope")
    supplied, observed, reported = row(page, "C").locator("td").all_inner_texts()
    assert (
        "handoff 1" in supplied and "not_opened" in observed and "says full" in reported and "contradicted" in reported
    )
    assert len({tuple(style(cell, "borderLeftStyle")) for cell in row(page, "C").locator("td").all()}) == 3
    marks = [row(page, name).locator(".access") for name in ("C", "elsewhere")]
    assert [mark.inner_text() for mark in marks] == ["⊘ not_opened", "? unknown"]
    closed, unknown = (style(mark, "borderTopStyle", "fontStyle", "backgroundImage") for mark in marks)
    assert all(one != other for one, other in zip(closed, unknown, strict=True))

    assert extent(row(page, "big").locator(".claimed")) == [25, 25]
    assert extent(row(page, "big").locator(".seen")) == [0, 1]
    expect(row(page, "big").locator("figcaption")).to_contain_text("and headings; requested bytes 0-4096 of 588895")
    assert [row(page, name).locator(".untold").count() for name in ("C", "elsewhere", "a")] == [0, 1, 1]
    assert page.locator("tbody tr:not(.folder)").count() == page.locator("tbody .strip").count() == 7
    steps = " / ".join(page.locator(".timeline li > span").all_inner_texts())
    assert re.search("Handoff 1.*Run 1.*First open: big.*Handoff 2.*First open: src/a.*Report 1.*Return", steps), steps
    shoot(page, "light")
    page.evaluate("document.documentElement.style.filter = 'grayscale(1)'")
    shoot(page, "grey")


def strips(browser):
    page = visit(browser)
    expect(row(page, "A").locator("figure:has(.untold)")).to_contain_text("may have come another way (inline)")
    expect(row(page, "B").locator("figcaption")).to_contain_text("not opened, for worker 1 up to run 1")
    assert extent(row(page, "C").locator(".claimed")) == [50, 50]
    page.locator("select").select_option("not_opened")
    assert page.locator("tbody th > code").all_inner_texts() == ["A"]


def keyboard(browser):
    page = visit(browser)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.textContent")

    assert press("Tab", "Tab", "Tab", "Tab", "Enter") == "Light / dark"
    assert style(page.locator("html"), "colorScheme") == ["dark"]
    press("/")
    page.keyboard.type("SRC/")
    expect(page.locator("output")).to_have_text("2 of 7 files")
    assert press("Tab", "Tab") == "src/" and style(page.locator(":focus"), "outlineStyle") == ["solid"]
    assert [press("ArrowDown") for _ in range(3)] == ["deep/er/", "b", "a"]
    assert press("ArrowLeft", "ArrowLeft") == "src/" and page.locator("tbody tr").count() == 1
    assert press("Enter", "ArrowDown", "Space") == "deep/er/" and page.locator("tbody tr").count() == 3
    assert press("ArrowRight", "ArrowDown") == "b"
    press("/", "Escape", "Tab")
    page.keyboard.type("claim_u")
    assert page.locator("tbody th > code").all_inner_texts() == ["C"]


CONTRAST = """() => {
  const pixel = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = colour => {
    pixel.fillStyle = colour; pixel.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll("main *")].filter(e => e.checkVisibility() && e.firstChild?.nodeType === 3);
  const ratios = texts.map(e => light(getComputedStyle(e).color) / light(behind(e)));
  return [light(behind(document.body)), Math.min(...ratios.map(r => Math.max(r, 1 / r)))];
}"""


def looks(browser):
    for scheme in ("light", "dark"):
        page = visit(browser, color_scheme=scheme)
        background, least = page.evaluate(CONTRAST)
        assert (background > 0.5) == (scheme == "light") and least >= 4.5, (scheme, background, least)
    shoot(page, "dark")
    page = visit(browser, viewport={"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    shoot(page, "phone")
    page = visit(browser, java_script_enabled=False)
    assert "contradicted" in page.locator("noscript tr", has_text="claim_unsupported").text_content()


def hostile(browser):
    words = "</script></template></noscript></style>\"'><img src=x onerror=window.owned=1><!--<script>\\u{202e}"
    # The escaping must hold by itself, without the content security policy behind it.
    for options in [{}, {"bypass_csp": True}, {"java_script_enabled": False}]:
        page = visit(browser, **options)
        assert page.locator("img").count() == 0 and page.locator("script").count() == 2
        assert page.evaluate("window.owned") is None
        text = page.locator("body").inner_text()
        assert "\u202e" not in text and text.endswith("An open is not reading.")
        assert page.locator("#words q").all_inner_texts() == [f"{words}window.owned=1</script>&amp;"] * 3
        assert words in page.locator("#timeline").inner_text()
    page = visit(browser)
    names = page.locator("tbody th > code").all_inner_texts()
    assert {"constructor", "\\xff", "\"'><img src=x onerror=window.owned=1><!--<script>\\u{202e}\\n"} <= set(names), (
        names
    )
    shoot(page, "names")
    # And the policy must hold by itself.
    spoiled = Path(sys.argv[1]).resolve().with_name("spoiled.html")
    spoiled.write_text(Path(sys.argv[1]).read_text().replace("<main>", "<main><script>window.owned = 1</script>"))
    assert visit(browser, spoiled.as_uri()).evaluate("window.owned") is None
    assert "Content Security Policy" in complaints.pop()


def family(browser):
    page = visit(browser)
    for depth, names in [(2, ["a", "host"]), (3, ["a.deep", "host.1"])]:
        assert page.locator("#subagents" + " > ul > li" * depth + " > a").all_inner_texts() == names
    expect(page.locator(".tree")).to_contain_text("gone: cannot be read")
    expect(page.locator("#findings")).to_contain_text("Its child gone cannot be read")
    expect(page.locator(".finding.error").first).to_contain_text(re.compile("host.1, A.*was returned 5 of"))
    strip = page.locator("[id='task-host.1'] tbody figure:has(.seen)")
    expect(strip).to_contain_text("claims all; was returned lines")
    assert extent(strip.locator(".claimed")) == [0, 100] and 0 < extent(strip.locator(".seen"))[1] < 100
    shoot(page, "tree")
    assert page.locator("#task-host tbody tr").count() == 0
    page.locator(".tree a:text-is('host')").press("Enter")
    expect(page.locator("#task-host tbody tr").first).to_be_visible()


def large(browser):
    page = visit(browser)
    expect(page.locator("output")).to_have_text("90000 of 90000 files")
    expect(row(page, "7").first).to_contain_text("input, handoff 1")
    expect(page.locator("tr.folder", has_text="flat/")).to_contain_text("1 opened, 44999 not_opened")
    assert page.locator("tbody tr").count() < 15
    shoot(page, "folded")
    page.get_by_role("button", name="tree/").click()
    page.get_by_role("button", name="flat/").click()
    page.get_by_role("button", name="Show more of the other 44900").click()
    assert page.locator("tbody th > code").count() == 300
    assert page.evaluate("document.querySelectorAll('*').length") < 10_000
    page.locator("input").fill("tree 449/99")
    assert page.locator("tbody th > code").all_inner_texts() == ["99"]
    page.locator("input").fill("")
    page.locator("select").select_option("opened")
    assert page.locator("tbody th > code").all_inner_texts() == ["44444"]
    assert Path(sys.argv[1]).stat().st_size < 10_000_000


with sync_playwright() as playwright:
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    globals()[SCENARIO](playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags))
assert not complaints, complaints
