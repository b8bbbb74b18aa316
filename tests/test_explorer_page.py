"""The explorer in Chromium and Firefox. One server follows one file, which each test rewrites."""

import re
import shutil
from itertools import combinations
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import rulenet
from conftest import EXAMPLES
from dmn_files import document, literal, table
from exploring import exploring

# Playwright drives a stock Firefox over WebDriver BiDi, which this channel selects.
BROWSERS = {"chromium": {"args": ["--disable-gpu"]}, "firefox": {"channel": "moz-firefox"}}
FIVE, SPEEDING = ((EXAMPLES / f"{name}.rules").read_text() for name in ("five", "speeding"))

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("explored") / "explored.rules"
    path.write_text(FIVE)
    return path


@pytest.fixture(scope="module", params=BROWSERS)
def context(source, request):
    name = request.param
    if not (program := shutil.which(f"{name}-esr") or shutil.which(name)):
        pytest.skip(f"there is no {name} on PATH")
    source.write_text(FIVE)
    with exploring(source, cwd=source.parent) as address, sync_playwright() as playwright:
        browser = playwright[name].launch(executable_path=program, **BROWSERS[name])
        yield browser.new_context(base_url=address, viewport={"width": 1440, "height": 900})
        browser.close()
    assert list(source.parent.iterdir()) == [source]


@pytest.fixture
def visit(context, source):
    """Opens the page on some rules. A script error or a breach of the policy fails the test."""
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda note: "Security Policy" in note.text and faults.append(note.text))

    def visit(rules):
        source.write_bytes(rules.encode() if isinstance(rules, str) else rules)
        page.goto("/")
        expect(page.locator(".neuron.excited, .table tbody tr").first).to_be_attached()
        return page

    yield visit
    page.close()
    assert not faults


def slide(page, event, level):
    page.get_by_label(f"confidence in {event}", exact=True).fill(str(level))


def press(page, input, label):
    group = page.get_by_role("group", name=input, exact=True)
    group.get_by_role("button", name=label, exact=True).first.click()


def neuron(page, name):
    return page.locator("#diagram").get_by_label(re.compile(f"^{re.escape(name)}: "))


def expect_verdict(page, decision, status, output=0):
    expect(page.locator(".verdict").nth(output).locator("> *")).to_have_text([decision, status])


def test_the_uncertain_row_ranks_r5_first_without_a_new_layout(visit):
    page, asked = visit(FIVE), []
    svg = page.query_selector("#diagram svg")
    page.on("request", lambda request: asked.append(request.url))
    for event, level in {"A1": 0.5, "A2": 0.5, "B1": 0.8, "B2": 0.8, "C1": 0.7, "C5": 0.8}.items():
        slide(page, f"{event[0]} = {event}", level)
    expect(page.locator(".rank").first.locator(".value, .level")).to_have_text(["R5", "0.875"])
    expect_verdict(page, "R5", "uncertain")
    expect(page.locator(".neuron.winner")).to_have_attribute("aria-label", "R5: 0.875")
    expect(page.locator(".synapse.winning")).to_have_count(10)
    expect(neuron(page, "R4")).not_to_contain_class("lit")
    assert svg.evaluate("svg => svg.isConnected")
    assert {url.split("?")[0].rsplit("/")[-1] for url in asked if "/api/" in url} <= {
        "decide",
        "revision",
        "findings",
    }


def test_numbers_smooth_ranges_blanks_and_several_outputs(visit):
    page = visit(SPEEDING)
    press(page, "car", "truck")
    page.get_by_label("slide speed").fill("95")
    page.get_by_label("value of load").fill("4")
    expect(page.get_by_label("confidence in load = heavy")).to_have_value("0.75")
    expect_verdict(page, "warn", "uncertain")
    expect_verdict(page, "true", "uncertain", output=1)
    page.get_by_label("value of load").fill("11")
    expect(page.locator("#bad-case")).to_contain_text("11 is in no range of load")
    press(page, "load", "blank")
    expect_verdict(page, "no decision", "incomplete", output=1)
    expect(page.locator("#bad-case")).to_be_empty()
    slide(page, "speed = [130, inf)", 1)
    expect(page.locator("#payoff")).to_have_text("expected payoff 75")


def test_open_and_long_groups_and_tests_for_a_blank(visit):
    page = visit(
        f"input city: {', '.join(f'c{i}' for i in range(20))}, ...\ninput insured\n"
        "if insured = ? then ask else if city != c0 & city != c7 then far otherwise near"
    )
    page.get_by_label("value of city").select_option("any other")
    expect_verdict(page, "far", "certain")
    page.get_by_text("21 confidences").click()
    slide(page, "city = c7", 0.9)
    expect_verdict(page, "far", "uncertain")
    slide(page, "city = any other", 0.1)
    expect_verdict(page, "near", "uncertain")
    press(page, "insured", "blank")
    expect(page.locator(".verdict strong")).to_have_text("ask")


def test_the_keyboard_inspects_zooms_and_steps_through_ticks(visit):
    page = visit(FIVE)
    neuron(page, "R2").press("Enter")
    expect(page.locator("#neuron")).to_contain_text("line 6if A1 & (B2|B3) & (C1|C2|C3) then R2")
    expect(page.locator("#neuron")).to_contain_text("6 chains")
    expect(page.locator(".neuron:not(.faded)")).to_have_count(10)
    expect(page.locator("#outputs")).to_contain_text("Why not R2")
    page.keyboard.press("Escape")
    expect(page.locator(".faded")).to_have_count(0)

    before = neuron(page, "R2").bounding_box()
    page.keyboard.press("+")
    assert neuron(page, "R2").bounding_box()["width"] > 1.2 * before["width"]

    page.get_by_label("Tick", exact=True).press("Home")
    expect(page.locator(".neuron.excited")).to_have_count(3)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".neuron.excited")).to_have_count(6)
    page.get_by_label("Play the ticks").press("Enter")
    expect(neuron(page, "R1")).to_contain_class("winner")


def test_dragging_pans_and_does_not_choose(visit):
    page = visit(FIVE)
    x, y, *_ = neuron(page, "R2").bounding_box().values()
    neuron(page, "R2").hover(position={"x": 20, "y": 10})
    page.mouse.down()
    page.mouse.move(x - 80, y + 10, steps=4)
    page.mouse.up()
    assert neuron(page, "R2").bounding_box()["x"] == pytest.approx(x - 100, abs=3)
    neuron(page, "R3").click()
    expect(page.locator("#neuron h3")).to_have_text("R3")


def test_a_finding_loads_its_situation(visit):
    page = visit(FIVE.replace("(B1|B2)", "B1"))
    page.locator("button.finding", has_text="gap").click()
    expect_verdict(page, "no decision", "none")
    expect(page.get_by_label("confidence in B = B2")).to_have_value("1")


def test_saving_keeps_the_case_and_an_error_keeps_the_network(visit, source):
    page = visit("input a: p, q, r\ninput b\nif q & b then old\ntarget gates")
    slide(page, "a = q", 0.8)
    source.write_text("input a: p, q, r\ninput b\nif q & then old")
    expect(page.locator("#fault")).to_contain_text("explored.rules:3:8")
    slide(page, "b", 0.6)
    expect(page.locator(".neuron.winner")).to_have_attribute("aria-label", "old: 0.7")
    source.write_text("input c\ninput b\ninput a: q, s\nif q & b then new\ntarget gates")
    expect(page.locator(".neuron.winner")).to_have_attribute("aria-label", "new: 0.7")
    expect(page.locator("#fault")).to_be_hidden()


def test_a_refusing_target_leaves_the_page_usable(visit):
    page = visit((EXAMPLES / "guard.rules").read_text())
    page.get_by_label("Target").select_option("uniform")
    expect(page.locator("#fault")).to_contain_text("`uniform` disagrees with the rules")
    press(page, "health", "fit")
    expect_verdict(page, "attack", "certain")
    page.get_by_label("Target").select_option("fuzzy")
    expect(page.locator("#fault")).to_be_hidden()


def test_late_replies_do_not_undo_newer_ones(visit):
    page, held = visit(FIVE), []
    page.route("**/api/decide*", lambda route: held.append(route), times=1)
    page.route("**/api/outline?target=threshold*", lambda route: held.append(route))
    slide(page, "A = A1", 0.9)
    page.get_by_label("Target").select_option("threshold")
    page.get_by_label("Target").select_option("fuzzy")
    expect(page.locator("#notice")).to_be_empty()
    slide(page, "A = A1", 0.6)
    assert len(held) == 2
    for route in reversed(held):
        with page.expect_request_finished(lambda request, late=route.request: request == late):
            route.continue_()
    expect(page.locator(".neuron.winner")).to_have_attribute("aria-label", "R1: 0.6")
    expect(page.get_by_label("Target")).to_have_value("fuzzy")


def test_a_long_check_holds_up_nothing_and_ends_when_the_rules_change(visit, source):
    """Proving that 14 pigeons never fit 13 holes outlasts the check's budget."""
    holes = range(13)
    inputs = [f"input p{p}: {', '.join(f'h{h}' for h in holes)}" for p in range(14)]
    pairs = combinations(range(14), 2)
    rules = [f"if p{p} = h{h} & p{q} = h{h} then crowded" for p, q in pairs for h in holes]
    page = visit("\n".join([*inputs, *rules]))
    for pigeon in range(12):
        page.get_by_label(f"value of p{pigeon}", exact=True).select_option(f"h{pigeon}")
    press(page, "p12", "blank")
    press(page, "p13", "blank")
    expect(page.locator(".verdict .tag")).to_have_text("certain")
    expect(page.locator("#check-status")).to_have_text("running")
    source.write_text(FIVE)
    expect(page.locator("#check-status")).to_have_text("passed")


def test_a_large_network_shows_the_part_behind_the_chosen_decision(visit):
    page = visit("\n".join(f"if a{i} & b{i} then d{i % 20}" for i in range(60)))
    expect(page.get_by_label("Part to draw")).to_have_value("d0")
    page.locator(".rank", has_text="d3").click()
    expect(neuron(page, "a43&b43")).to_be_visible()
    expect(page.locator(".neuron")).to_have_count(10)


def test_a_trained_network_keeps_its_target(visit, run, tmp_path):
    saved = tmp_path / "loans.rnet"
    tables = [EXAMPLES / "loans.rules", EXAMPLES / "loans.csv"]
    run("train", *tables, "--cv", 0, "--steps", 20, "-o", saved)
    page = visit(saved.read_bytes())
    case = {"employed": 1, "guarantor": 1, "history": "clean", "purpose": "car", "income": 0}
    score = rulenet.load(saved).decide(case)["loan.score"]
    expect(page.locator(".rank.won .level")).to_have_text(f"{score:.3g}")
    expect(page.locator("#target option")).to_have_count(1)
    expect(page.locator("#findings")).to_contain_text("before training")


def test_names_stay_text(visit):
    name, value = "<img src=x onerror=alert(1)>", "</text><script>alert(2)</script>"
    page = visit(f'input __proto__\ninput "{name}": "{value}", b\nif "{value}" then "<u>&amp;"')
    press(page, "__proto__", "no")
    page.locator("button.rank").click()
    expect(page.locator("#neuron h3")).to_contain_text("<u>&amp;")
    expect(page.locator("#findings")).to_contain_text(name)
    expect(page.locator("#diagram")).to_contain_text(name)
    expect(page.locator("#controls")).to_contain_text(value)
    expect(page.locator("section img, body script, u")).to_have_count(0)


def typed(page, field, text):
    page.get_by_label(f"value of {field}", exact=True).fill(text)


def test_typed_date_and_computed_fields(visit):
    page = visit((EXAMPLES / "credit.rules").read_text())
    fields = {"fico": "700", "debt": "10", "income": "100", "born": "1990-01-01"}
    for field, text in (fields | {"applied": "2026-06-01"}).items():
        typed(page, field, text)
    expect_verdict(page, "approve", "certain")
    expect_verdict(page, "0.1", "certain", output=4)
    expect(page.get_by_label("value of dti")).to_have_count(0)
    typed(page, "born", "2008-06-02")
    expect(page.locator(".reason").first).to_contain_text("age is below 18 (it is 17)")
    typed(page, "born", "2008-13-02")
    expect(page.locator("#bad-case")).to_contain_text("2008-13-02")
    press(page, "born", "blank")
    expect(page.locator(".reason").first).to_contain_text("without born")
    typed(page, "fico", "700.5")
    expect(page.locator("#bad-case")).to_contain_text("not a whole number")


def test_a_value_that_lost_gives_its_reason(visit):
    page = visit(SPEEDING)
    typed(page, "speed", "135")
    expect_verdict(page, "fine", "certain")
    page.locator(".rank", has_text="warn").click()
    expect(page.locator(".objection")).to_contain_text("risky | speed >= 130 on line 14 holds")
    expect(page.locator(".chain").first).to_contain_text("speed >= 90 & truck")
    expect(page.locator("#neuron")).not_to_contain_text("speed=")


def test_keys_pass_through_the_diagram(visit):
    page = visit(FIVE)
    neuron(page, "A1").press("Tab")
    expect(neuron(page, "A2")).to_be_focused()
    passes = "(n) => n.dispatchEvent(new KeyboardEvent('keydown', {key: 'F5', cancelable: true}))"
    assert neuron(page, "A2").evaluate(passes)


CUT_OFF = "all => all.filter(x => x.scrollWidth > x.clientWidth + 1).map(x => x.textContent)"
LONG = "monthly_income_of_the_whole_household_before_any_deduction"


@pytest.mark.parametrize("width", [1440, 390])
def test_long_names_can_be_read_in_any_window(visit, width):
    page = visit(
        f"input {LONG}: {LONG}_a, {LONG}_b\ninput n: number\nif {LONG}_a then {LONG}_x\n"
        f"if {LONG}_a & n < 1 then {LONG}_y"
    )
    page.set_viewport_size({"width": width, "height": 800})
    assert page.locator("html, h3, .value, .event button, strong").evaluate_all(CUT_OFF) == []
    assert page.locator(".event [type=range]").first.bounding_box()["width"] > 80
    scale = "svg => svg.getScreenCTM().a"
    page.wait_for_function(f"() => ({scale})(document.querySelector('#diagram svg')) > 0.8")
    typed(page, "n", "many")
    expect(page.locator("#bad-case")).to_be_in_viewport(ratio=1)


def test_a_stopped_server_is_plain_and_a_new_one_sets_the_target(context, tmp_path):
    (rules := tmp_path / "five.rules").write_text(FIVE)
    page = context.new_page()
    with exploring(rules) as address:
        page.goto(address)
        page.get_by_label("Target").select_option("threshold")
        press(page, "A", "A2")
        expect_verdict(page, "R5", "certain")
    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#outputs")).to_have_css("opacity", "0.3")
    with exploring(rules, "-t", "fuzzy", "--port", urlsplit(address).port):
        expect(page.get_by_label("Target")).to_have_value("fuzzy")
        expect(page.locator("#stale")).to_be_hidden()
        expect_verdict(page, "R5", "certain")
    page.close()


def test_the_case_outlives_a_reload_and_a_renaming_and_the_view_a_save(visit, source):
    page = visit(SPEEDING)
    typed(page, "speed", "135")
    slide(page, "car = truck", 0.3)
    expect(page).to_have_url(re.compile("135.*truck"))
    page.reload()
    expect(page.get_by_label("value of speed")).to_have_value("135")
    expect(page.get_by_label("type car = truck")).to_have_value("0.3")
    expect(page.locator(".neuron.winner").first).to_be_attached()
    page.get_by_label("Zoom in", exact=True).click()
    view = page.locator("#diagram svg").get_attribute("viewBox")
    source.write_text(SPEEDING.replace("speed", "pace"))
    expect(page.locator("#diagram")).to_contain_text("pace")
    source.write_text(SPEEDING)
    expect(page.locator("#diagram")).to_contain_text("speed")
    expect(page.get_by_label("value of speed")).to_have_value("135")
    expect(page.locator("#diagram svg")).to_have_attribute("viewBox", view)


def test_a_small_confidence_is_typed_and_a_high_score_is_not_certainty(visit):
    page = visit("input a\ninput b\nif a | b then go")
    page.get_by_label("type a", exact=True).fill("0.001")
    page.get_by_label("type b", exact=True).fill("0.9996")
    expect(page.locator(".rank.won .level")).to_have_text("0.9996")
    expect(page.get_by_label("type a", exact=True)).to_have_value("0.001")


def test_the_diagram_follows_the_winner_and_every_value_can_be_chosen(visit):
    values = ", ".join(f"v{i}" for i in range(200))
    rules = (f"if v{i} & b then d{i % 20}" for i in range(200))
    page = visit("\n".join([f"input k: {values}\ninput b", *rules]))
    page.get_by_label("value of k").select_option("v57")
    expect(page.locator(".neuron.winner")).to_have_attribute("aria-label", "d17: 1")
    page.get_by_label("more values of decision").select_option("d12")
    expect(page.locator(".objection")).to_contain_text("Not d12")


def test_an_excerpt_follows_the_rule_that_fires(visit):
    values = ", ".join(f"v{i}" for i in range(200))
    page = visit(
        "\n".join([f"input k: {values}\ninput b", *(f"if v{i} & b then d" for i in range(200))])
    )
    page.get_by_label("value of k").select_option("v57")
    expect(neuron(page, "v57&b")).to_contain_class("lit")


def test_many_findings_are_counted_and_filtered(visit):
    page = visit("\n".join(["if a then x", *(f"if b{i} & !b{i} then x" for i in range(40))]))
    page.get_by_role("button", name="40 dead").click()
    expect(page.locator(".finding")).to_have_count(10)
    page.get_by_label("Filter findings").fill("b37")
    expect(page.locator(".finding")).to_have_count(1)


def test_a_receptor_and_a_priority_neuron_show_their_lines(visit):
    page = visit("input a\ninput b\noutput o: x > y\nif a then x\nif b then y")
    neuron(page, "b").click()
    expect(page.locator("#neuron .source")).to_have_text(["line 2input b", "line 5if b then y"])
    neuron(page, "!a").click()
    expect(page.locator("#neuron .source .line")).to_have_text(["line 3", "line 4", "line 5"])


def test_a_wide_diagram_opens_with_its_receptors_in_sight(visit):
    page = visit((EXAMPLES / "credit.rules").read_text())
    frame = page.locator("#diagram").bounding_box()
    for name in ("owner", "fee=0"):
        box = neuron(page, name).bounding_box()
        assert frame["x"] < box["x"] < frame["x"] + frame["width"] - box["width"]
    visit("\n".join(["input c0\ninput b", *(f"if c{i} & b then c{i + 1}" for i in range(30))]))
    assert neuron(page, "c0").bounding_box()["x"] > frame["x"]


def test_a_settled_winner_is_shaded_in_full(visit):
    page = visit(FIVE.replace("target gates", "target fuzzy"))
    for input, label in (("A", "A2"), ("B", "B2"), ("C", "blank")):
        press(page, input, label)
    expect(neuron(page, "C1")).to_have_attribute("aria-label", "C1: 0.2")
    expect(page.locator(".neuron.winner")).to_have_attribute("aria-label", "R5: 1")


def rows_of(page, name, state="fires"):
    return page.get_by_role("article", name=name, exact=True).locator(f"tr.{state} th")


def test_tables_light_their_rows_and_give_way_to_the_network(visit):
    page = visit((EXAMPLES / "loan.dmn").read_text())
    typed(page, "score", "650")
    press(page, "purpose", "travel")
    expect(rows_of(page, "Terms")).to_have_text(["default"])
    expect(page.locator(".fires").first.locator("td")).to_have_text(
        ["[600..700)", "true", '"medium"', "1"]
    )
    slide(page, "employed", 0.7)
    expect(page.locator(".fires .level")).to_have_text(["0.7", "0.3", "0.3", "0.7"])
    press(page, "employed", "blank")
    expect(rows_of(page, "Rating", "undecided")).to_have_text(["2", "4"])
    press(page, "employed", "no")
    page.locator(".rank", has_text="approve").click()
    expect(page.locator(".objection")).to_contain_text("Terms row 1 applies first")
    expect(page.locator("#neuron .line")).to_have_text(["Terms row 2", "Terms row 3"])
    expect(page.locator("body")).not_to_contain_text(re.compile(r"line \d"))
    page.get_by_role("button", name="Draw its part").click()
    expect(neuron(page, "approve")).to_be_visible()
    expect(page.locator("#tables")).to_be_hidden()
    page.get_by_role("button", name="Tables").click()
    expect(rows_of(page, "Rating")).to_have_text(["4"])


def test_a_long_table_folds_around_the_row_that_fires(visit):
    rows = [[f"[{i}..{i + 1})", f'"band {i % 7}"'] for i in range(2000)]
    page = visit(document(table(["x"], ["y"], rows), literal("twice", "z * 2")))
    typed(page, "x", "1500.5")
    expect(rows_of(page, "T")).to_have_text(["1501"])
    expect(rows_of(page, "T")).to_be_in_viewport()
    expect(page.locator(".fold")).to_have_text(["⋯ 1,498 rows", "⋯ 497 rows"])
    page.locator(".fold button").last.click()
    expect(page.locator("tbody th").last).to_have_text("1553")
    page.get_by_label("Find rows of T").fill("[777.")
    expect(page.locator("tbody th")).to_have_text(["778"])
    page.get_by_label("Find rows of T").fill("")
    press(page, "x", "blank")
    expect(page.locator(".firing")).to_have_text("a blank leaves 2,000 rows open")
    assert page.locator("tbody tr").count() < 20


def test_cells_stay_text_and_follow_the_file(visit, source):
    cell, name = '"<img src=x onerror=alert(1)>"', "<u>T</u>"
    page = visit(document(table(["x"], ["<b>y"], [[cell, '"&amp;"']], name=name)))
    expect(page.locator(".table th")).to_contain_text(["x", "<b>y"])
    expect(page.locator(".table td")).to_have_text([cell, '"&amp;"', "1"])
    expect(page.locator("#tables :is(img, u, b)")).to_have_count(0)
    source.write_text(document(table(["x"], ["y"], [["1", "2"], [cell, "3"]])))
    expect(page.locator("tbody th")).to_have_text(["1", "2"])
    source.write_text(FIVE)
    expect(neuron(page, "R1")).to_be_visible()
    expect(page.get_by_role("button", name="Tables")).to_be_hidden()
