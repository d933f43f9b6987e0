"""The HTML pages, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from crossberg.report.diff import views as diff_views
from crossberg.report.diff.answer import CarriedCheck, build_upgrade_answer
from crossberg.report.diff.runs import compare
from crossberg.report.history import views as history_views
from crossberg.report.history.timeline import build_timeline
from crossberg.report.html import render_html
from crossberg.results import runfile
from crossberg.results.records import AUDIT_WRITER, Statement

pytestmark = pytest.mark.browser

STORED_RUN = Path(__file__).parents[1] / "stored/958dff7/real"
PHONE = {"width": 390, "height": 700}
RED = "rgb(179, 20, 31)"
CONSEQUENCE = "Rows are deleted. " * 20 + "None can be recovered."
VIEWS = ["answer", "matrix", "pairs", "pairs?engines=spark,trino", "findings", "cells", "stack", "terms"]
VIEWS += ["capability?name=delete", "feature?name=read-support", "cell?id=dml/null-partition:spark"]

# Returns the texts whose contrast with their background is below the 4.5:1 of WCAG AA.
FIND_LOW_CONTRAST_TEXTS = """() => {
  const computeLuminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((channel) => channel / 255)
    .map((channel) => (channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4))
    .reduce((sum, channel, index) => sum + channel * [0.2126, 0.7152, 0.0722][index], 0);
  const findBackground = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? findBackground(element.parentElement) : colour;
  };
  return [...document.querySelectorAll("body :is(a, span, p, small, td, del, ins)")].filter((element) => {
    const luminances = [getComputedStyle(element).color, findBackground(element)].map(computeLuminance);
    return (Math.max(...luminances) + 0.05) / (Math.min(...luminances) + 0.05) < 4.5;
  }).map((element) => element.textContent);
}"""
FIND_OVERFLOWING_TEXTS = """() => [document.documentElement, ...document.querySelectorAll(".matrix :is(th, td)")]
  .filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.textContent.slice(0, 40))"""


@pytest.fixture(scope="module")
def shared_page():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH; leave them out with -m 'not browser'"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, permissions=["clipboard-read"])
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("file:") or errors.append(request.url))
        yield page, errors


@pytest.fixture
def open_html(shared_page, tmp_path):
    """A function that opens a page. A script error, a dialog or any other request fails the test."""
    page, errors = shared_page
    errors.clear()
    page.set_viewport_size({"width": 1280, "height": 800})
    page.emulate_media(color_scheme="light")

    def load_page(text, fragment=""):
        path = tmp_path / "page.html"
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri() + fragment)
        return page

    yield load_page
    assert errors == []


@pytest.fixture
def create_results(factory, runs):
    """A function that returns a run with core results, a common data loss in Spark, and lesser hazards."""

    def create(*cells, **fields):
        findings = [
            factory.create_finding(
                "spark-null-partition",
                "spark",
                impact="data-loss",
                exposure="common",
                capabilities=["delete"],
                trigger="A DELETE with `region < 'north'`.",
                consequence=CONSEQUENCE,
                workaround="Add a null guard.",
            ),
            factory.create_finding(
                "trino-sort-order", "trino", impact="ignored-setting", exposure="common", capabilities=["insert"]
            ),
            factory.create_finding(
                "presto-nan", "presto", impact="wrong-result", exposure="boundary-values", capabilities=["select"]
            ),
        ]
        return runs.create_results(
            *runs.create_job_cells("core/delete", "delete"),
            runs.create_write("core/delete:hive", "delete", "refused"),
            runs.create_read("core/delete:trino:hive", workaround="An overlay table."),
            runs.create_write("dml/null-partition:spark", "delete", stored="wrong", finding="spark-null-partition"),
            *(
                runs.create_write(f"sort/{n}:trino", "insert", stored="wrong", finding="trino-sort-order")
                for n in "abc"
            ),
            runs.create_read("types/nan:spark:presto", "wrong", finding="presto-nan", blame="undetermined"),
            *cells,
            findings=findings,
            **fields,
        )

    return create


@pytest.fixture
def open_report(open_html, create_results):
    return lambda fragment="", results=None: open_html(render_html(results or create_results()), fragment)


def follow_link_by_keyboard(page, text):
    expect(page.locator("a:visible", has_text=text).first).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate(
            "text => document.activeElement.matches('a') && document.activeElement.text.includes(text)", text
        ):
            page.keyboard.press("Enter")
            return
    pytest.fail(f"Tab never reached {text}")


def show_view(page, view):
    page.evaluate("view => { document.querySelector('main').replaceChildren(); location.hash = view; }", view)
    page.wait_for_selector("main h2")


def get_squares(page, row_name):
    return page.get_by_role("row", name=row_name).get_by_role("cell")


def replace_failure(cell, **fields):
    return replace(cell, failures=[replace(cell.failures[0], **fields)])


def test_first_screen_has_answer_and_what_to_forbid(open_report):
    page = open_report("#answer?engines=spark,trino")
    for viewport in (page.viewport_size, PHONE):
        page.set_viewport_size(viewport)
        expect(page.get_by_role("heading", name="spark and trino can share tables")).to_be_in_viewport(ratio=1)
        expect(page.locator(".headline li")).to_be_in_viewport(ratio=1)
    expect(page.locator(".headline li")).to_contain_text("spark: A DELETE with region < 'north'.")
    expect(page.locator("main")).to_contain_text("Works in both directions")
    expect(page.locator(".rules h4 a")).to_have_text(["spark-null-partition", "trino-sort-order"])


@pytest.mark.parametrize("view", ["answer", "findings", "capability?name=delete", "cell?id=dml/null-partition:spark"])
def test_notes_are_complete_and_backticks_become_code(open_report, view):
    card = open_report(f"#{view}").locator(".card", has_text="spark-null-partition")
    expect(card).to_contain_text(CONSEQUENCE)
    expect(card).to_contain_text("Add a null guard.")
    expect(card.locator("code")).to_have_text("region < 'north'")


def test_picker_narrows_every_view_and_is_stored_in_url(open_report):
    page = open_report()
    for engine in ("hive", "presto"):
        page.get_by_role("checkbox", name=engine).press("Space")
        expect(page.locator("main h2")).not_to_contain_text(engine)
    expect(page.get_by_role("checkbox", name="presto")).to_be_focused()
    page.get_by_role("link", name="Matrix").click()
    expect(page).to_have_url(re.compile("#matrix\\?engines=spark,trino$"))
    page.reload()
    expect(page.get_by_role("columnheader")).to_have_text(["Capability", "spark", "trino"])
    page.get_by_role("link", name="Delete rows").click()
    expect(page.locator(".grid tbody th")).to_have_text(["spark writes", "trino writes"])
    page.get_by_role("link", name="Findings").click()
    expect(page.locator(".card h3 a")).to_have_text(["spark-null-partition", "trino-sort-order"])
    page.get_by_role("link", name="Cells", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("22 cells")


def test_engines_option_preselects_engines(open_html, create_results, factory, cli):
    page = open_html(cli("report", factory.write_run(create_results()), "--format=html", "--engines=trino").out)
    expect(page.locator("main h2")).to_contain_text("trino can use")
    page.get_by_role("checkbox", name="trino").click()
    expect(page.get_by_role("checkbox", checked=True)).to_have_value("trino")
    page.get_by_role("checkbox", name="spark").check()
    expect(page.locator("main h2")).to_contain_text("spark and trino can share")


def test_selection_without_answer_is_explained(open_report, factory):
    results = factory.create_results(factory.create_cell("s/a:spark"), versions=dict.fromkeys("abc", "1"))
    page = open_report("#answer?engines=a,b,c", results)
    expect(page.locator("main pre")).to_contain_text("--engines a,b,c")
    show_view(page, "answer?engines=spark,flink")
    expect(page.locator("main h2")).to_contain_text("no engine flink")


def test_supported_square_with_common_data_loss_is_loudest(open_report):
    page = open_report("#matrix")
    squares = get_squares(page, "Delete rows")
    expect(squares).to_have_text(["✓ full ‼ data loss, common", "✗ unsupported", "✓ full", "✓ full"])
    expect(squares.first).to_have_css("background-color", RED)
    expect(page.locator("td.critical")).to_have_count(1)
    expect(get_squares(page, "Insert rows").last).to_have_text("✓ full ~ ignored setting, common")
    expect(page.locator("tr.section").first).to_have_text("create")


def test_matrix_keeps_engine_names_on_scroll(open_report):
    page = open_report("#matrix")
    page.get_by_role("link", name="Compact data files").scroll_into_view_if_needed()
    expect(page.locator("h1")).not_to_be_in_viewport()
    expect(page.get_by_role("columnheader", name="trino")).to_be_in_viewport()


def test_pair_view_shows_each_direction(open_report):
    page = open_report("#pairs")
    page.get_by_role("link", name="hive and trino in each direction").click()
    expect(page.get_by_role("columnheader")).to_have_text(
        ["Capability", "hive writes", "→ trino reads", "trino writes", "→ hive reads"]
    )
    expect(get_squares(page, "Delete rows")).to_have_text(["✗ unsupported", "· not run", "✓ full", "+ workaround"])


def test_grids_show_where_workaround_was_needed(open_report):
    page = open_report("#capability?name=delete")
    expect(get_squares(page, "trino writes").nth(2)).to_have_text("+ workaround")
    expect(page.locator("main")).to_contain_text("An overlay table.")
    show_view(page, "feature?name=read-support")
    expect(get_squares(page, "trino writes").nth(2)).to_have_text("+ 1 workaround ✓ 2 pass")
    show_view(page, "cells?only=workaround")
    expect(page.get_by_role("status")).to_have_text("1 cell")


def test_blocked_cell_does_not_hide_passing_pair(open_report, factory):
    results = factory.create_results(
        factory.create_cell("s/a:hive:trino"), factory.create_blocked_cell("s/b:hive:trino")
    )
    page = open_report("#feature?name=read-support", results)
    expect(get_squares(page, "hive writes").last).to_have_text("· 1 blocked ✓ 1 pass")


def test_keyboard_navigates_from_answer_to_cell(open_report):
    page = open_report("#answer?engines=spark,trino")
    for text in ("delete", "spark-null-partition", "dml/null-partition:spark"):
        follow_link_by_keyboard(page, text)
        expect(page.locator("main h2")).to_be_focused()
    for text in (
        "expected but missing",
        "- (1, 'old')",
        "+ (1, NULL)",
        "Blame: the writer, spark",
        "CREATE TABLE t (id int);",
        "crossberg run dml/null-partition --engines spark",
    ):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main")).not_to_contain_text("model")


def test_findings_are_ranked_by_impact_and_can_be_filtered(open_report):
    page = open_report("#findings")
    titles = page.locator(".card h3 a")
    expect(titles).to_have_text(["spark-null-partition", "presto-nan", "trino-sort-order", "refused in write"])
    for name, value, expected_id in (
        ("impact", "ignored-setting", "trino-sort-order"),
        ("exposure", "boundary-values", "presto-nan"),
        ("engine", "spark", "spark-null-partition"),
        ("capability", "select", "presto-nan"),
    ):
        page.locator(f"#filter-{name}").select_option(value)
        expect(titles).to_have_text([expected_id])
        page.locator(f"#filter-{name}").select_option("")
        expect(titles).to_have_count(4)
    page.go_back()
    expect(page.locator("#filter-capability")).to_have_value("select")


def test_search_stays_in_findings_and_covers_workarounds(open_report):
    page = open_report("#findings")
    page.keyboard.press("/")
    page.keyboard.type("NULL guard")
    expect(page.locator(".card h3 a")).to_have_text(["spark-null-partition"])
    expect(page.get_by_role("searchbox")).to_have_value("NULL guard")
    page.get_by_role("link", name="Search the cells").click()
    expect(page.get_by_role("status")).to_have_text("1 cell")
    page.go_back()
    page.go_back()
    expect(page.locator(".card")).to_have_count(4)


def test_cell_search_drops_finding_filter_and_can_be_cleared(open_report):
    page = open_report("#cells?cause=presto-nan")
    expect(page.locator("#filter-cause")).to_have_value("presto-nan")
    page.get_by_role("searchbox").fill("SORT/")
    expect(page.get_by_role("status")).to_have_text("3 cells")
    page.locator("#filter-verdict").select_option("wrong")
    expect(page).to_have_url(re.compile(r"#cells\?q=SORT/&verdict=wrong$"))
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("SORT/")
    page.get_by_role("searchbox").clear()
    expect(page.get_by_role("status")).to_have_text("5 cells")


def test_row_has_same_verdict_as_its_cell(open_report, factory):
    outcomes = factory.create_outcome("scan"), factory.create_outcome("history", "error")
    results = factory.create_results(factory.create_cell("s/a:trino:trino", *outcomes))
    page = open_report("#cells?feature=read-support", results)
    expect(page.locator("tbody .badge")).to_have_text("! error")
    page.get_by_role("link", name="s/a").click()
    expect(page.locator("h2 .badge")).to_have_text("! error")


def test_blame_names_engine_of_finding(open_report):
    page = open_report("#cell?id=types/nan:spark:presto")
    expect(page.locator(".card")).to_contain_text("Blame: the reader, presto")
    expect(page.locator("main")).not_to_contain_text("undetermined")


def test_cell_shows_own_statement_and_labels_match_and_repro_of_finding(open_report, create_results, runs):
    cell = replace_failure(
        runs.create_read("ours/orders:spark:presto", "wrong"),
        statement=Statement("presto", "SELECT id FROM orders"),
        location="orders.sql:7",
        match="presto-nan",
        repro_of_finding=True,
    )
    card = open_report(f"#cell?id={cell.id}", create_results(cell)).locator(".card")
    expect(card).to_contain_text(re.compile(r"orders\.sql:7.*Failing statement.*SELECT id FROM orders;", re.DOTALL))
    expect(card).to_contain_text("Matches the finding presto-nan")
    expect(card).to_contain_text("is not recorded under it")
    expect(card.get_by_role("heading", name="The finding's repro")).to_be_visible()


def test_code_takes_focus_and_can_be_copied(open_report):
    page = open_report("#cell?id=dml/null-partition:spark")
    block = page.locator(".code", has_text="FROM repro")
    block.get_by_role("button").press("Enter")
    expect(block.get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "-- spark\nSELECT * FROM repro;"
    page.keyboard.press("Tab")
    expect(block.locator("pre")).to_be_focused()


def test_back_restores_scroll_offset_and_focus(open_report):
    page = open_report("#matrix")
    link = page.get_by_role("link", name="Compact data files")
    link.focus()
    scroll_offset = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    expect(page.locator("main h2")).to_contain_text("Compact data files")
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == scroll_offset > 0


def test_every_view_has_own_title_fits_screen_and_has_contrast(open_report):
    page = open_report("#terms")
    titles = set()
    for view in VIEWS:
        show_view(page, view)
        titles.add(page.title())
        for width, scheme in ((1024, "light"), (390, "dark")):
            page.set_viewport_size({"width": width, "height": 700})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(FIND_OVERFLOWING_TEXTS) == [], (view, width)
            assert page.evaluate(FIND_LOW_CONTRAST_TEXTS) == [], (view, scheme)
    assert len(titles) == len(VIEWS)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 27)")


def test_link_on_phone_shows_its_view_despite_warnings(open_report, create_results):
    page = open_report(results=create_results(ended=False, problems=["A finding covers nothing. " * 4] * 6))
    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="Findings", exact=True).click()
    expect(page.get_by_role("heading", name="Findings")).to_be_in_viewport()


def test_terms_are_explained(open_report):
    page = open_report("#cells")
    page.locator("main").get_by_role("link", name="Terms").click()
    expect(page.locator("dt")).to_contain_text(["Model", "Cell", "blocked"])


@pytest.mark.parametrize(
    "view", ["answer", "findings", "cell?id=select/all:spark:presto", "cell?id=insert/values:hive"]
)
def test_engine_output_is_escaped(open_report, factory, view):
    page = open_report(f"#{view}", factory.create_mixed_results())
    expect(page.locator("main")).to_contain_text('</script><img src=x onerror="alert(1)">')
    expect(page.locator("img")).to_have_count(0)
    assert set(page.locator("a:not([href^='#'])").all_inner_texts()) <= {"https://example.org/1"}


def test_incomplete_run_warns_and_pages_long_lists(open_report, factory):
    cells = [factory.create_cell(f"s/{number:03}:spark") for number in range(149)]
    cells.append(
        factory.create_cell("s/x:spark", factory.create_outcome("write", "unknown"), message="connection lost")
    )
    page = open_report("#cells", factory.create_results(*cells, ended=False))
    expect(page.get_by_role("alert")).to_contain_text("This run is incomplete")
    expect(page.locator("tbody tr")).to_have_count(100)
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    show_view(page, "findings")
    expect(page.locator(".card")).to_contain_text("Harness error: connection lost")


def test_shard_warns_and_claims_no_support_that_it_lacks(open_report, create_results):
    page = open_report("#matrix", create_results(shard=(2, 4), absent={"doris": "it has no Glue client"}))
    expect(page.get_by_role("alert")).to_contain_text("only shard 2 of 4")
    expect(page.get_by_role("note")).to_contain_text("doris was not run")
    expect(get_squares(page, "Merge rows")).to_have_text(["· not run"] * 5)


def test_baseline_run_lists_only_regressions_as_unexpected(open_report, factory):
    old, new = (
        factory.create_cell(f"s/{name}:spark:trino", factory.create_outcome("scan", "wrong", name), regressions=causes)
        for name, causes in (("old", []), ("new", ["new"]))
    )
    page = open_report("#answer?engines=hive", factory.create_results(old, new, baseline="monday"))
    page.get_by_role("link", name="1 unexpected cell").click()
    page.get_by_role("link", name="s/new").click()
    expect(page.locator("main")).to_contain_text("Worse than in the baseline: new")
    show_view(page, f"cell?id={old.id}")
    expect(page.locator("main")).to_contain_text("No worse than in the baseline.")


def test_stored_run_shows_that_it_has_no_core_results(open_report):
    results = runfile.read(STORED_RUN)
    page = open_report(results=results)
    expect(page.locator("main h2")).to_contain_text("has no core results")
    show_view(page, "matrix")
    expect(page.locator("main .notice")).to_contain_text("no core results")
    expect(page.locator("td:not([data-state='not-run'])")).to_have_count(0)
    cell = next(cell for cell in results.cells if cell.failures)
    show_view(page, f"cell?id={cell.id}")
    expect(page.locator(".card").first).to_contain_text(cell.failures[0].message)


def test_audit_counts_failures_of_tables_with_unknown_writer(open_report, factory):
    cell = factory.create_cell(
        f"shop.orders:{AUDIT_WRITER}:trino", factory.create_outcome("scan", "wrong", blame="reader")
    )
    page = open_report("#answer?engines=trino", factory.create_results(cell))
    expect(page.locator("main h2")).to_contain_text("1 failed")
    expect(page.locator("main")).not_to_contain_text("Nothing was checked")
    page.get_by_role("link", name="see its cells").click()
    expect(page.get_by_role("status")).to_have_text("1 cell")


def test_answer_and_matrix_are_shown_without_scripts(open_html, create_results):
    page = open_html(render_html(create_results()).replace("script-src 'unsafe-inline'", "script-src 'none'"))
    expect(page.locator("main h2")).to_contain_text(["can share tables", "Support matrix"])


def test_diff_gives_reasons_and_puts_new_failures_before_fixes(open_html, factory):
    def create_cell(cell_id, scan, filter):
        return factory.create_cell(
            cell_id, factory.create_outcome("scan", scan), factory.create_outcome("filter", filter)
        )

    old = factory.create_results(
        create_cell("s/a:spark:presto", "pass", "pass"), create_cell("s/b:spark:presto", "wrong", "wrong")
    )
    new = factory.create_results(
        create_cell("s/a:spark:trino", "error", "pass"),
        create_cell("s/b:spark:trino", "wrong", "pass"),
        create_cell("s/c:spark:trino", "wrong", "pass"),
    )
    page = open_html(diff_views.render_html(compare(old, new, {"presto": "trino"})))
    expect(page.locator(".headline")).to_contain_text("trino 483 replaces presto 0.287")
    expect(page.locator("section h2")).to_contain_text(["Regressed", "New failures", "Fixed", "Still failing"])
    expect(page.locator("#new-failure .badge").first).to_have_css("background-color", RED)
    expect(page.locator("#fixed")).to_contain_text("wrong -> pass in filter; the cell's verdict is still wrong")


def test_upgrade_page_opens_with_answer_that_can_be_copied(open_html, create_results, runs):
    old = create_results(runs.create_write("dml/null-partition:spark", "delete"))
    new = create_results(versions={"spark": "5.0"})
    diff = compare(old, new)
    answer = build_upgrade_answer(diff, old.run, new.run, CarriedCheck(3), CarriedCheck(3), ["crossberg upgrade"])
    page = open_html(diff_views.render_html(diff, answer))
    page.set_viewport_size(PHONE)
    expect(page.get_by_role("heading", name="Not safe: 1 regression")).to_be_in_viewport()
    expect(page.locator(".headline")).to_contain_text("Can roll back: Yes.")
    expect(page.locator("#regressed .card")).to_contain_text("‼ data loss, common")
    assert page.evaluate(FIND_OVERFLOWING_TEXTS) + page.evaluate(FIND_LOW_CONTRAST_TEXTS) == []
    page.get_by_role("button", name="Copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()").strip() == diff_views.render_answer_text(answer).strip()


def test_page_of_several_runs_shows_what_got_worse(open_html, create_results, runs):
    old = create_results(
        runs.create_write("dml/null-partition:spark", "delete"), runs.create_write("core/delete:hive", "delete")
    )
    page = open_html(history_views.render_html(build_timeline([("monday", old), ("tuesday", create_results())])))
    page.set_viewport_size(PHONE)
    hazard_row = page.locator("#worse tbody tr").first
    expect(hazard_row.locator(".badge")).to_have_text(["‼ data loss, common", "✓ absent", "● present"])
    expect(hazard_row.locator("code")).to_have_text("region < 'north'")
    expect(page.locator("#worse tr", has_text="Delete rows").locator("td")).to_have_text(["✓ full", "✗ unsupported"])
    assert page.evaluate(FIND_OVERFLOWING_TEXTS) + page.evaluate(FIND_LOW_CONTRAST_TEXTS) == []
