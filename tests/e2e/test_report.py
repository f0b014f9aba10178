"""The report: its data, and its page in headless Chromium."""

import json
import re
import shutil

import pytest
from support.browser import MARKUP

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
    assert "not-for-sharing" not in text
    # Names of XML namespaces are not fetched.
    assert set(re.findall(r"https?://([\w.]+)", text)) == {"www.w3.org"}
    assert "cannot write no/page.html" in swept.refused("report", "-o", "no/page.html")


@pytest.mark.heavy
def test_the_page_sorts_filters_draws_and_explains(swept, page):
    page.open_report(swept)
    page.expect_text("#counts", "2 completed", "1 failed")
    assert "same" not in page.rows()[0] and not page.texts("nav, .actions")
    page.click("loss")
    page.expect_column("loss", "20", "100", "NaN")
    page.click("loss")
    page.expect_column("loss", "100", "20", "NaN")
    page.click("lr")
    page.expect_column("lr", "2", "9", "10")
    assert page.texts("figcaption") == ["loss by step", "constructor by epoch"]
    straight = page.expect_ink("loss by step")
    page.click("log y")
    page.expect(lambda: page.expect_ink("loss by step"), lambda ink: ink != straight)
    page.click("1.3")
    page.expect_text("#run", "Attempt 2", "Memory, peak")
    page.press("\ue00c", "3")
    page.expect_text("#failures", "1.2 train lr=9", "exited 3", "out of luck")
    assert len(page.texts("#timeline .track .continued")) == 2 and not page.texts("#trials")
    page.type("find", "lr=2")
    page.expect_none("#failures")
    page.expect_text("#matching", "1 of 3 runs")
    page.type("find", "nothing")
    page.expect_text("main", "No run matches")

    shutil.rmtree(swept.store / "runs")
    page.open_report(swept)
    page.expect_column("loss", "100", "NaN", "20")
    page.expect_text("#curves", "No curves for 3 runs")


@pytest.mark.heavy
def test_names_and_log_lines_stay_text(user, page):
    user.write("line", json.dumps({MARKUP: 1, "note": MARKUP}) + "\n")
    script = 'cat line >>"$STINT_METRICS_FILE"; printf "%s\\377\\n" "$0"; exit 1'
    user.finish(user.submit("-J", "<b>name", f"text=a,{MARKUP}", "--", "sh", "-c", script, MARKUP))
    page.open_report(user)
    page.click("1.2")
    row = page.rows()[1]
    assert (row["text"], row["note"], row[MARKUP]) == (MARKUP, MARKUP, "1")
    assert page.expect_text(".verdict pre", MARKUP) == MARKUP + "\ufffd"
    assert page.text("h1") == "1 <b>name"
    assert (len(page.texts("img")), len(page.texts("script"))) == (0, 2)


def test_a_secret_is_masked_in_every_row_of_the_page(user):
    secrets = [f"key-number-{number}" for number in range(4)]
    grid = [f"api_key={','.join(secrets)}", "seed=1,2"]
    user.finish(user.submit(*grid, "--", "sh", "-c", 'echo "$api_key"; exit 1'))
    assert "key-number" not in user.stint("report", "-o", "-").stdout


@pytest.mark.heavy
def test_thousands_of_runs_make_a_small_page_while_they_run_and_wait(user, page):
    user.submit("n=1..5000", "--max-parallel", 1, "--", "sleep", 600)
    user.await_states("1.1", "running")
    assert page.open_report(user, "-o", "many.html").stat().st_size < 600_000
    page.expect_text("#counts", "1 running", "4,999 pending")
    assert len(page.texts("*")) < 2000
    page.click("n")
    page.click("n")
    page.expect(lambda: page.column("n")[:2], ["5000", "4999"].__eq__)
    page.driver.execute_script("arguments[0].scrollTop = 1e9", page.find("#runs"))
    page.expect(lambda: page.column("state")[-2:], ["pending", "running"].__eq__)


@pytest.mark.heavy
def test_the_page_of_several_submissions_shows_what_differs_and_the_means(user, page):
    script = 'echo "{\\"loss\\": $((lr * 10 + seed + ${SHIFT:-0}))}" >>"$STINT_METRICS_FILE"'
    for words in (["lr=1", "seed=0,2", "--tag", "base"], ["lr=1,2", "seed=4", "-e", "SHIFT=1"]):
        user.finish(user.submit(*words, "--note", MARKUP, "--", "sh", "-c", script))
    page.open_report(user, 1, 2)
    page.click("Table")
    assert page.text("h1") == "Submissions 1, 2"
    rows = page.rows("submissions")
    assert [(row["env.SHIFT"], row["lr"], row["seed"], row["tags"]) for row in rows] == [
        ("", "1", "0, 2", "base"),
        ("1", "1, 2", "4", ""),
    ]
    assert rows[0]["note"] == MARKUP and "code" not in rows[0]
    page.expect_column("run", "1.1", "1.2", "2.1", "2.2")
    page.choose("mean", "seed")
    page.expect_column("loss", "11 ± 1.41", "15", "25")
    page.type("find", "2.")
    page.expect_column("env.SHIFT", "1", "1")


@pytest.mark.heavy
def test_a_search_gets_its_own_charts_and_its_axes_filter(user, page):
    script = """for step in 1 3; do
            echo "{\\"step\\": $step, \\"loss\\": $q}" >>"$STINT_METRICS_FILE"
            until [[ $q != 9 || -e $STINT_STOP_FILE ]]; do sleep 0.02; done
        done; echo "$kind" """
    grid = ["--zip=q,kind", "q=2,1,9", f"kind=a,{MARKUP},a", "--max-parallel=1"]
    user.finish(user.submit("--minimize=loss", "--early-stop=1", *grid, "--", "bash", "-c", script))
    page.open_report(user, 1)
    page.click("Search")
    page.expect_column("state", "completed (best)", "completed", "stopped")
    page.expect_text(".standing", "The best is 1.2, with loss 1 at q=1")
    for chart in ("run", "step", "q", "kind"):
        page.expect_ink(f"loss by {chart}", 10)
    page.drag("[data-column=q]", (0, 0), (0, 114))
    page.expect_column("run", "1.2", "1.1")
    page.click("Clear the ranges")
    page.expect_column("run", "1.2", "1.1", "1.3")
    assert not page.texts("img")


@pytest.mark.heavy
def test_timed_trials_get_a_table(user, page):
    user.stint("run", "--trials=3", "--", "true")
    page.open_report(user)
    page.click("Timeline")
    page.expect_text("#trials", "score")
    assert [(row["count"], row["failed"]) for row in page.rows("trials")] == [("3", "0")]
