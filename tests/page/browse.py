"""Looks at a task's page in Chromium."""

import re
import sys
from pathlib import Path

from chromium import URL, assert_readable, complaints, play, shoot, visit
from playwright.sync_api import expect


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
    assert press("Escape") == "src/" and style(page.locator(":focus"), "outlineStyle") == ["solid"]
    assert [press("ArrowDown") for _ in range(3)] == ["deep/er/", "b", "a"]
    assert press("ArrowLeft", "ArrowLeft") == "src/" and page.locator("tbody tr").count() == 1
    assert press("Enter", "ArrowDown", "Space") == "deep/er/" and page.locator("tbody tr").count() == 3
    assert press("ArrowRight", "ArrowDown") == "b"
    press("/", "Control+a", "Backspace", "Tab")
    page.keyboard.type("claim_u")
    assert page.locator("tbody th > code").all_inner_texts() == ["C"]


def looks(browser):
    assert_readable(browser)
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
        assert page.locator("#words q").all_inner_texts() == [f"{words}window.owned=1</script>&amp;"] * 2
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
    for depth, names in [(2, ["a", "host"]), (3, ["a.deep", "kid (host.1)"])]:
        expect(page.locator("#subagents" + " > ul > li" * depth + " > a")).to_have_text(names)
    expect(page.locator(".tree")).to_contain_text("gone: cannot be read")
    expect(page.locator("#findings")).to_contain_text("Its child gone cannot be read")
    expect(page.locator(".finding.error").first).to_contain_text(re.compile(r"host.1\), A.*was returned 5 of"))
    strip = page.locator("[id='task-host.1'] tbody figure:has(.seen)")
    expect(strip).to_contain_text("claims all; was shown lines 1-5 of 100")
    assert extent(strip.locator(".claimed")) == [0, 100] and 0 < extent(strip.locator(".seen"))[1] < 100
    shoot(page, "tree")
    assert page.locator("#task-host tbody tr").count() == 0
    page.locator(".tree a[href='#task-host']").press("Enter")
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


def folders(browser):
    page = visit(browser)
    expect(page.locator(".supply")).to_have_text("300 files supplied, 100 opened, 200 not_opened.")
    names = page.locator("tr.folder th button").all_inner_texts()
    assert names == ["d/", "12/", "6/", "7/", "8/", "9/", "10/", "11/", "1/", "2/", "3/", "4/", "5/", "made/"], names
    expect(page.locator("tr.folder", has_text="12/").locator(".badge")).to_have_text("1 false claim")
    untouched = page.get_by_role("button", name="6/")
    assert untouched.bounding_box()["y"] - page.locator("#files").bounding_box()["y"] < 900
    expect(page.locator("#words li:visible")).to_have_count(1)
    expect(page.locator("#words li").first).to_contain_text("199 entries, not_read: out of scope")
    shoot(page, "at-first")
    page.get_by_role("button", name="Fold all").click()
    assert page.locator("tbody tr").count() == 2

    for typed in ["./d/3/", page.locator(".files").get_attribute("data-folder") + "/d/3/"]:
        page.locator("input").fill(typed)
        expect(page.locator("output")).to_have_text("25 of 400 files")
    page.locator("select").select_option("not_opened")
    for _ in range(2):
        folder = page.locator("tr.folder", has_text="3/")
        expect(folder).to_contain_text(re.compile("25 files, 5 listed.*20 opened, 5 not_opened"))
        assert folder.locator(".done").get_attribute("width") == "80.00%"
        expect(page.locator("tbody th > code")).to_have_count(5)
        expect(page.locator("select")).to_have_value("not_opened")
        expect(page.locator("input")).to_have_value(typed)
        page.goto("about:blank")
        page.go_back()


OVERPRINTED = """() => [...document.querySelectorAll("tbody td, tbody th")].flatMap(cell => {
  const edge = cell.getBoundingClientRect().right + 1;
  return [...cell.querySelectorAll("*")].filter(e => e.getBoundingClientRect().right > edge).map(e => e.textContent);
})"""


def rootless(browser):
    for width in (600, 800, 900, 1000):
        page = visit(browser, viewport={"width": width, "height": 900})
        expect(row(page, "A")).to_contain_text("opened_unattributed")
        assert page.evaluate(OVERPRINTED) == [], width
        shoot(page, width)
    page.locator("select").focus()
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("tbody th > code").nth(1)).to_be_focused()


def parallel(browser):
    page = visit(browser)
    expect(page.locator(".lead")).to_contain_text("1 false claim; 1 error")
    expect(page.locator("#timeline")).to_contain_text("--with-messages")
    assert "ROLE=" not in page.content()
    shoot(page, "top")
    link = page.locator(".tree a", has_text="keen").get_attribute("href")
    page = visit(browser, URL + link)
    keen = page.locator(f"[id='{link[1:]}']")
    expect(row(keen, "B")).to_be_visible()
    expect(row(keen, "A").locator(".observed")).to_contain_text("not shown to this agent")
    assert "opened" not in row(keen, "A").locator(".observed").inner_text()

    ranges = row(page.locator("details.child", has_text="lazy"), "A").locator(".observed")
    assert "170-174" not in ranges.inner_text()
    ranges.get_by_text("All ranges").click()
    assert "170-174" in ranges.inner_text()
    shoot(page, "subagents")


def messages(browser):
    page = visit(browser)
    expect(page.locator("details.child", has_text="lazy").locator("q.message")).to_have_text("ROLE=lazy Review `A`.")


def number_pairs(cells):
    return [[int(number) for number in re.search(r"(\d+) of (\d+)", cell).groups()] for cell in cells]


def assert_the_tree_adds_up(page):
    [headline] = number_pairs([page.locator(".lead").inner_text()])
    rows = page.locator(".files").first.locator("tbody tr[data-depth='0'] td.observed", has_text="lines shown")
    assert [sum(column) for column in zip(*number_pairs(rows.all_inner_texts()), strict=True)] == headline


def delegated(browser):
    page = visit(browser)
    expect(page.locator(".lead")).to_contain_text("115 of 300")
    assert_the_tree_adds_up(page)
    files = page.locator(".files").first
    expect(files.locator("tr.folder", has_text="auth/")).to_contain_text("105 of 200 lines shown")
    expect(row(files, "login").locator("td.observed")).to_contain_text(re.compile("kid.*: shown 1-100"))
    token = row(files, "token")
    expect(token.locator("td.reported")).to_contain_text(re.compile("kid.*: says full.*contradicted"))
    expect(token.locator(".badge")).to_have_text(["claim_exceeds_observed"])
    shoot(page, "tree")


def demanded(browser):
    page = visit(browser)
    expect(page.locator(".lead")).to_contain_text("30 of 40")
    assert_the_tree_adds_up(page)
    expect(page.locator("tr.folder", has_text="auth/")).to_contain_text("30 of 30 demanded lines shown")
    assert {total for _, total in number_pairs(re.findall(r"\d+ of \d+ \w* ?lines", page.inner_text("main")))} <= {
        10,
        30,
        40,
    }


def consistent_rows(browser):
    page = visit(browser)
    claimed = row(page, "C")
    expect(claimed).to_contain_text("contradicted by not_opened")
    expect(claimed.locator(".badge")).to_have_text(["claim_unsupported", "reported_not_supplied"])
    assert "unknown" not in claimed.inner_text() and claimed.locator(".seen").count() == 0
    assert page.locator(".badge", has_text="unsupplied_access").count() == 0


def no_transcript(browser):
    page = visit(browser)
    expect(page.locator(".lead")).to_contain_text("1 of 300")
    names = page.locator("tbody th > code")
    assert names.all_inner_texts()[:3] == ["cli_1", "cli_2", "cli_3"]
    page.locator("input").fill("cli_1")
    expect(page.locator("output")).to_have_text("111 of 300 files")
    assert names.all_inner_texts()[:3] == ["cli_1", "cli_10", "cli_11"]


def long_message(browser):
    page = visit(browser)
    timeline = page.locator("#timeline")
    expect(timeline).to_contain_text("Its message:")
    assert "…" in timeline.inner_text() and "step 40" not in timeline.inner_text()
    timeline.get_by_text("The rest of the message").click()
    assert "step 40" in timeline.inner_text()


play(globals())
