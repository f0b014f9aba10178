"""The report: its data, and its page in headless Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from support.tools import unavailable

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>"
SWEEP = """
    defaults:
      env: {TOKEN: not-for-sharing}
    tasks:
      train:
        run: |
          for step in 1 2 3; do
            step=$((step + 3 * (STINT_ATTEMPT - 1)))
            [ "$lr" = 9 ] && [ $step = 3 ] && loss=nan || loss=$((lr * 60 / step))
            echo "step $step loss=$loss"
            echo "{\\"epoch\\": $step, \\"constructor\\": $step}" >>"$STINT_METRICS_FILE"
          done
          [ "$lr" != 9 ] || { echo "out of luck"; exit 3; }
          [ "$STINT_ATTEMPT" = 2 ] || exit 75
        params: {lr: [10, 9, 2], same: 1}
        metrics: {loss: 'loss=(\\S+)', step: 'step (\\d+)'}
"""
INK = """
    const canvas = arguments[0];
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    let count = 0;
    for (let i = 0; i < pixels.length; i += 4) {
        const [red, green, blue, alpha] = pixels.subarray(i, i + 4);
        count += alpha > 90 && Math.max(red, green, blue) - Math.min(red, green, blue) > 60;
    }
    return count;
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, user, *words):
        path = user.project / user.stint("report", *words).stdout.rstrip("\n")
        self.driver.get(path.as_uri())
        return path

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def count(self, selector):
        return self.driver.execute_script(
            "return document.querySelectorAll(arguments[0]).length", selector
        )

    def rows(self, section):
        script = """return [...document.querySelectorAll(arguments[0])]
            .map((row) => [...row.cells].map((cell) => cell.textContent))"""
        heading, *rows = self.driver.execute_script(script, f"#{section} tr")
        return [dict(zip(heading, row)) for row in rows]

    def column(self, title):
        return [row[title] for row in self.rows("runs")]

    def click(self, text):
        self.driver.find_element(By.XPATH, f"//*[self::button or self::span][.='{text}']").click()

    def coloured_pixels(self, selector):
        return self.driver.execute_script(INK, self.find(selector))


@pytest.fixture(scope="module")
def browser():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        unavailable("chromium and chromedriver are needed")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage window-size=1280,2000"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service(programs[1]), options=options) as driver:
        yield driver


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert browser.get_log("browser") == []


@pytest.fixture
def swept(user):
    user.configure(SWEEP)
    user.finish(user.submit("train"))
    return user


def test_curves_run_across_attempts_and_mark_them(swept):
    first, diverged, _ = swept.json("report")["runs"]
    marks = {"x": [1, 2, 3, 4, 5, 6], "attempts": [[1, 0], [2, 3]], "diverged_at": None}
    assert first["curves"] == {
        "constructor": {**marks, "y": [1, 2, 3, 4, 5, 6], "axis": "epoch"},
        "loss": {**marks, "y": [600, 300, 200, 150, 120, 100], "axis": "step"},
    }
    assert diverged["curves"]["loss"]["diverged_at"] == 3
    one, two = first["attempts"]
    assert one["queued"] <= one["started"] <= one["ended"] == two["queued"] <= two["started"]


def test_a_long_curve_is_thinned_but_keeps_its_spike_and_its_ends(user):
    script = 'seq 100000 | sed \'s/^54321$/9999999/; s/.*/{"loss": &}/\' >>"$STINT_METRICS_FILE"'
    user.stint("run", "--", "sh", "-c", script)
    curve = user.json("report")["runs"][0]["curves"]["loss"]
    points = dict(zip(curve["x"], curve["y"]))
    assert 500 < len(points) < 1100 and curve["x"] == sorted(points)
    assert points.pop(54321) == 9999999 and {1, 100000} < set(points)
    assert all(x == y for x, y in points.items())


def test_where_the_page_goes(swept):
    assert swept.stint("report").stdout == "report-1.html\n"
    text = swept.stint("report", "1.2", "-o", "-").stdout
    assert '"id":"1.2"' in text and '"id":"1.1"' not in text
    assert "not-for-sharing" not in text and "http:" not in text and "https:" not in text
    assert "cannot write no/page.html" in swept.refused("report", "-o", "no/page.html")


@pytest.mark.heavy
def test_the_page_sorts_filters_draws_and_explains(swept, page):
    page.open(swept)
    assert (
        page.find("#counts").text.startswith("2 completed") and "same" not in page.rows("runs")[0]
    )
    page.click("loss")
    assert page.column("loss") == ["20", "100", "NaN"]
    page.click("loss")
    assert page.column("loss") == ["100", "20", "NaN"]
    page.click("lr")
    assert page.column("lr") == ["2", "9", "10"]
    assert page.find("figcaption").text == "loss by step" and page.count("figure") == 2
    assert page.coloured_pixels("#timeline canvas") > 500
    all_curves = page.coloured_pixels("#curves canvas")
    page.click("1.3")
    assert 300 < page.coloured_pixels("#curves canvas") < all_curves
    assert "Attempt 2 started" in page.find("#details").text
    page.find("#logarithmic").click()
    assert page.coloured_pixels("#curves canvas") > 300
    failures = page.find("#failures").text
    assert "1.2 train lr=9 failed: exited 3" in failures and "out of luck" in failures
    assert not page.find("#trials").is_displayed()
    page.find("#filter").send_keys("lr=2")
    assert page.column("Run") == ["1.3"] and not page.find("#failures").is_displayed()
    page.find("#filter").send_keys("nothing")
    assert page.column("Run") == []

    shutil.rmtree(swept.store / "runs")
    page.open(swept)
    assert page.column("loss") == ["100", "NaN", "20"]
    assert "No curves for 3 of the runs" in page.find("#curves").text


@pytest.mark.heavy
def test_names_and_log_lines_stay_text(user, page):
    user.write("line", json.dumps({MARKUP: 1, "note": MARKUP}) + "\n")
    script = 'cat line >>"$STINT_METRICS_FILE"; printf "%s\\377\\n" "$0"; exit 1'
    user.finish(user.submit("-J", "<b>name", f"text=a,{MARKUP}", "--", "sh", "-c", script, MARKUP))
    page.open(user)
    page.click("1.2")
    row = page.rows("runs")[1]
    assert (row["text"], row["note"], row[MARKUP]) == (MARKUP, MARKUP, "1")
    assert page.find("#failures pre").text == MARKUP + "\ufffd"
    assert page.find("h1").text == "Submission 1: <b>name"
    assert (page.count("img"), page.count("script")) == (0, 2)


@pytest.mark.heavy
def test_a_thousand_runs_make_a_small_page_while_they_run_and_wait(user, page):
    user.submit("seed=1..1000", "--max-parallel", 1, "--", "sleep", 600)
    user.await_states("1.1", "running")
    page.open(user, "-o", "many.html")
    assert len(page.rows("runs")) == 100 and page.count("*") < 2000
    page.click("seed")
    page.click("seed")
    assert page.column("seed")[:2] == ["1000", "999"]
    page.click("Show all 1000 rows")
    assert page.column("State") == ["pending"] * 999 + ["running"]
    assert page.coloured_pixels("#timeline canvas") > 0


@pytest.mark.heavy
def test_the_page_of_several_submissions_shows_what_differs_and_the_means(user, page):
    script = 'echo "{\\"loss\\": $((lr * 10 + seed + ${SHIFT:-0}))}" >>"$STINT_METRICS_FILE"'
    for words in (["lr=1", "seed=0,2", "--tag", "base"], ["lr=1,2", "seed=4", "-e", "SHIFT=1"]):
        user.finish(user.submit(*words, "--note", MARKUP, "--", "sh", "-c", script))
    page.open(user, 1, 2)
    assert page.find("h1").text == "Submissions 1, 2"
    rows = page.rows("submissions")
    assert [(row["env.SHIFT"], row["lr"], row["seed"], row["Tags"]) for row in rows] == [
        ("", "1", "0, 2", "base"),
        ("1", "1, 2", "4", ""),
    ]
    assert rows[0]["Note"] == MARKUP and "code" not in rows[0]
    assert [row["loss"] for row in page.rows("means")] == ["11 ± 1.41", "15", "25"]
    page.find("#by-submission").click()
    assert page.column("Run") == ["1.1", "1.2", "2.1", "2.2"]
    page.find("#filter").send_keys("2.")
    assert page.column("env.SHIFT") == ["1", "1"]


@pytest.mark.heavy
def test_a_search_gets_its_own_charts(user, page):
    script = """for step in 1 3; do
            echo "{\\"step\\": $step, \\"loss\\": $q}" >>"$STINT_METRICS_FILE"
            until [[ $q != 9 || -e $STINT_STOP_FILE ]]; do sleep 0.02; done
        done; echo "$kind" """
    grid = ["--zip=q,kind", "q=2,1,9", f"kind=a,{MARKUP},a", "--max-parallel=1"]
    user.finish(user.submit("--minimize=loss", "--early-stop=1", *grid, "--", "bash", "-c", script))
    page.open(user, 1)
    assert page.column("State") == ["completed (best)", "completed", "stopped"]
    assert page.find("#search .best").text.startswith("The lowest loss is 1, in run 1.2 q=1")
    charts = ["Best value", "Early stops", "Parallel coordinates", "loss by q", "loss by kind"]
    assert page.count("#search canvas") == len(charts) and not page.count("img")
    for title in charts:
        assert page.coloured_pixels(f"#search canvas[aria-label^='{title}']") > 10, title
    page.find("#filter").send_keys("nothing")
    assert not page.find("#search").is_displayed()
