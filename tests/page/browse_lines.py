"""Looks at the page of `coverage` in Chromium."""

import re
import sys
from pathlib import Path

from chromium import URL, assert_readable, play, shoot, visit
from playwright.sync_api import expect


def tree(page):
    return [" ".join(row.split()) for row in page.locator("#tree li").all_inner_texts()]


def numbers(page, state):
    return [int(number) for number in page.locator(f"tr.{state} .number").all_inner_texts()]


def diff(browser):
    page = visit(browser)
    expect(page.locator("h1")).to_have_text("15 of 54 lines shown (27%), 39 not shown, 0 undecided")
    expect(page.locator(".notice")).to_contain_text("This page holds source code.")
    assert tree(page) == ["B 0%", "image.png 0%", "A 25%", "N 33%"]
    assert page.locator(".lines .number").all_inner_texts()[3:8] == ["49", "−50", "−51", "−52", "50"]
    expect(page.locator(".removed.not_shown .text").first).to_have_text("the telling B line 50 of this file")
    page.keyboard.press("/")
    page.keyboard.type("./A")
    for key in ("Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h2")).to_have_text("A")
    assert numbers(page, "shown") == [11, 12, 13, 14, 15]
    assert numbers(page, "not_shown:not(.removed)") == [16, 17, 18, 19, 20]
    page.keyboard.press("n")
    expect(page.locator("tr:focus")).to_contain_text("the telling A line 11 of this file")
    page.keyboard.press("n")
    expect(page.locator("tr:focus")).to_contain_text("the telling new line 16 of this file")
    assert page.locator(".lines .text").count() < 35
    page.get_by_role("button", name="Unfold lines 25-100").click()
    expect(page.locator(".lines .text").last).to_have_text("the telling A line 100 of this file")
    expect(page.locator("tr:focus")).to_contain_text("the telling A line 25 of this file")
    shoot(page, "light")
    assert_readable(browser)
    expect(visit(browser, java_script_enabled=False).locator("noscript tr").nth(4)).to_contain_text("11-30")


def private(browser):
    held = Path(sys.argv[1]).read_text()
    for secret in ("ghp_0123", "ignored line", "outside line"):
        assert secret not in held, secret
    for options in [{}, {"bypass_csp": True}]:
        page = visit(browser, **options)
        for name, words in [
            ("ignored", "because it is an ignored file"),
            ("outside", "because it is outside the folder"),
            ("keys", "the line after the key"),
            ("<img", "</script><script>window.owned=1</script>"),
        ]:
            page.locator("#tree a", has_text=name).click()
            expect(page.locator("#file")).to_contain_text(words)
        assert page.locator("img").count() == 0 and page.evaluate("window.owned") is None


def large(browser):
    page = visit(browser)
    expect(page.locator("output")).to_have_text("10000 of 10000 files")
    assert len(tree(page)) == 101 and tree(page)[-1] == "77/ 1%"
    page.locator("input[type=search]").fill("77/77")
    page.locator("#tree a").click()
    expect(page.locator("h2")).to_have_text("many/77/77")
    assert numbers(page, "shown") == [1, 2, 3]
    assert page.evaluate("document.querySelectorAll('*').length") < 2000


def parallel(browser):
    page = visit(browser, URL + "#A")
    expect(page.locator(".facts")).to_contain_text("Shown to lazy")
    expect(page.locator("tr.shown .who").first).to_contain_text("lazy")
    assert numbers(page, "shown") == [first + n for first in range(10, 171, 20) for n in range(5)]
    assert tree(page) == ["A 11%", "B 100%"]
    shoot(page, "lines")


def place(page):
    return page.locator("h2").last.inner_text(), page.locator("tr:focus .number").inner_text()


def gaps(browser):
    page = visit(browser)
    expect(page.locator("h2")).to_have_text("long")
    assert page.locator(".lines tr").first.bounding_box()["y"] < 450

    def after(key):
        page.keyboard.press(key)
        return place(page)

    assert [after("n") for _ in range(4)] == [("long", "11"), ("long", "2921"), ("A", "51"), ("Cargo.lock", "1")]
    assert [after("p") for _ in range(3)] == [("A", "51"), ("long", "2921"), ("long", "11")]
    assert page.locator("#tree .handle[tabindex='0']").count() == 1
    for key in ("Escape", "Enter", "ArrowDown"):
        page.keyboard.press("/")
        page.keyboard.press(key)
        expect(page.locator("#tree .handle:focus")).to_have_count(1)


def steady(browser):
    page = visit(browser, viewport={"width": 1280, "height": 400})
    link = page.locator("#tree a[href='#A']")
    link.scroll_into_view_if_needed()
    before = link.bounding_box()
    link.click()
    expect(page.locator("h2")).to_have_text("A")
    assert link.bounding_box() == before
    page.locator("input").fill("lon")
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    expect(page.locator("input")).to_have_value("lon")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    assert len(tree(page)) == 1


def phone(browser):
    page = visit(browser, viewport={"width": 380, "height": 700})
    page.locator("#tree a", has_text="long").click()
    expect(page.locator("#tree")).to_be_hidden()
    assert page.locator(".lines .text").first.bounding_box()["width"] > 280
    shoot(page, "source")
    page.go_back()
    expect(page.locator("#tree")).to_be_visible()


def agents(browser):
    page = visit(browser, URL + "#A")
    margins = page.locator("tr.shown .who:not(:empty)")
    assert len(set(margins.all_inner_texts())) == 3, margins.all_inner_texts()
    assert margins.evaluate_all("all => all.every(cell => cell.scrollWidth <= cell.clientWidth)")
    page.get_by_text("Line numbers").click()
    names = set(re.findall(r"(?:the )?main(?: agent)?\b", page.inner_text("body")))
    assert names == {"the main agent"}, names
    shoot(page, "margin")


def empty(browser):
    expect(visit(browser).locator(".empty")).to_have_text("This diff has no line that must be shown.")


def verdict(browser):
    page = visit(browser)
    expect(page.locator("h1")).to_contain_text("is not fully reviewed")
    page.locator("header a[href^='#A']").first.click()
    assert place(page)[0] == "A"
    expect(page.locator("tr.not_shown:focus")).to_be_in_viewport()
    expect(page.locator("tr:focus")).to_have_css("outline-style", "solid")
    for typed in ["A", "B"]:
        page.keyboard.type(f"/{typed}")
        expect(page.locator(".controls input")).to_have_value(typed)
        page.keyboard.press("Escape")
    shoot(page, "top")


play(globals())
