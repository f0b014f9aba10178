"""The live page: what its server refuses, and the page itself in headless Chromium."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.browser import MARKUP, Server
from support.over_ssh import socket_on
from support.user import PYTHON
from support.waiting import wait_until

ENTER, ESCAPE, DOWN = "\ue007", "\ue00c", "\ue015"
# Each run reports a step, and another whenever the test has let it.
GATED = """
    tasks:
      train:
        run: |
          for step in 1 2 3; do
            echo "{\\"step\\": $step, \\"loss\\": $((lr * 60 / step))}" >>"$STINT_METRICS_FILE"
            echo "reached step $step"
            until [ -e ~/go-$step ]; do sleep 0.1; done
          done
        params: {lr: 1}
"""
CURVES = """
    tasks:
      train:
        run: |
          for step in $(seq 100); do
            loss=$(((step - 50) ** 2 + lr * 100 + seed))
            echo "{\\"step\\": $step, \\"epoch\\": $((step / 10)), \\"loss\\": $loss}"
          done >>"$STINT_METRICS_FILE"
          echo "depth: $((lr * 7))" >hparams.yaml
        params: {lr: [1, 2], seed: [0, 2]}
"""
SCRIPTED_SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">
    <script>top.document.title = "ran"</script></svg>"""


def test_only_its_own_page_with_the_token_is_answered(user):
    user.submit("--", "sleep", 600)
    user.await_states(1, "running")
    cancel = json.dumps({"command": "cancel", "ids": ["1"]})
    with Server(user) as server:
        token, do = server.path.strip("/"), f"{server.path}do"
        assert server.request(server.path)[0] == 200
        for path in ("/", "/do", f"/{token[:-1]}/", f"/{'0' * 32}/do"):
            assert server.request(path)[0] == server.request(path, cancel)[0] == 403
        for header in (
            {"Host": "other.invalid"},
            {"Host": "localhost.other.invalid"},
            {"Origin": "http://other.invalid"},
            {"Origin": f"http://127.0.0.1:{server.port + 1}"},
            {"Origin": "null"},
        ):
            assert server.request(do, cancel, **header)[0] == 403, header
        assert server.request(f"{do}?command=cancel&ids=1")[0] == 404
        for action in (
            {"command": "gc", "ids": ["1"]},
            {"command": "cancel", "ids": ["--all"]},
            {"command": "cancel", "ids": []},
            {"command": "cancel", "ids": ["unknown.invalid:1"]},
        ):
            assert server.request(do, json.dumps(action))[0] == 400, action
        for body in ("", "{", "[[1]]", '[[{"what": "history", "host": "unknown.invalid"}]]'):
            assert server.request(f"{server.path}watch", body)[0] == 400, body
        assert server.ask("history", count=1)["submissions"][0]["counts"]["running"] == 1

        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        bound = [one[1] for one in sockets if one[3] == "0A" and f":{server.port:04X}" in one[1]]
        assert bound == [f"0100007F:{server.port:04X}"]
        for pid in user.processes():
            with contextlib.suppress(OSError):
                assert token not in Path(f"/proc/{pid}/cmdline").read_text()
        assert "cannot listen" in user.stint("ui", "--port", server.port, status=None).stderr
    assert user.states(1) == ["running"]
    assert "65535" in user.refused("ui", "--port", 70000) and "9" in user.refused("ui", 9)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another user")
def test_another_user_is_refused_even_with_the_token(user):
    fetch = "import sys, http.client as h; line = h.HTTPConnection('127.0.0.1', sys.argv[1]); "
    fetch += "line.request('GET', input()); print(line.getresponse().status)"
    with Server(user) as server:
        words = [PYTHON, "-c", fetch, str(server.port)]
        status = subprocess.check_output(words, input=server.path, text=True, user=65534, cwd="/")
    assert status == "403\n"


def test_a_slow_or_oversized_request_holds_nobody_up(user):
    with Server(user) as server, contextlib.ExitStack() as stack:
        start = f"POST {server.path}watch HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
        lines = []
        for text in (start, f"{start}10\r\n\r\n[", f"{start}99999999999\r\n\r\n"):
            lines.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port))))
            lines[-1].sendall(text.encode())
        assert server.ask("history", count=1)["submissions"] == []
        assert b" 413 " in lines[-1].recv(100)


def test_no_file_outside_a_runs_folder_is_served(user):
    user.configure("")
    user.write(user.home / "private/key", "not for the page")
    script = "ln -s ~/private door; ln -s ~/private/key key; mkfifo pipe; mkdir d; echo hi >d/note"
    user.stint("run", "--", "sh", "-c", script)
    climb = os.path.relpath(user.home / "private/key", user.run(1)["dir"])
    with Server(user) as server:
        assert server.ask("file", id="1", path="d/note")["text"] == "hi\n"
        for path in ("key", "door", "door/key", "pipe", climb, f"d/../{climb}", str(user.home)):
            assert list(server.ask("file", id="1", path=path)) == ["error"], path


def test_a_zoomed_curve_has_every_value_that_thinning_left_out(user):
    script = 'seq 50000 | sed \'s/.*/{"step": &, "loss": &}/\' >>"$STINT_METRICS_FILE"'
    user.stint("run", "--", "sh", "-c", script)
    with Server(user) as server:
        assert len(server.ask("curves", id="1", buckets=64)["loss"]["x"]) < 140
        zoomed = server.ask("curves", id="1", buckets=64, zoom=["step", 701, 750])["loss"]
    assert zoomed["x"] == zoomed["y"] == list(range(701, 751))


def test_many_pages_ask_the_scheduler_as_seldom_as_one_live_table(on_cluster):
    user = on_cluster
    for _ in range(2):
        user.submit("seed=1,2", "--sbatch=--begin=now+3hours", "--", "true")
    asked = user.write(user.home / "asked", "")
    user.wrap("squeue", f'cut -d" " -f1 /proc/uptime >>"{asked}"; exec $REAL "$@"')
    with Server(user) as server, relay(user, server):

        def look():
            server.ask("history", count=9)
            server.ask("table", ids=["1", "2"])
            run = server.ask("run", id="2.1")
            return len(asked.read_text().split()) >= 3 and run

        assert wait_until(look, "three queries")["expected_start"]
    times = [float(time) for time in asked.read_text().split()]
    assert times[1] - times[0] >= 1.9 and times[2] - times[1] >= 2.4, times


@pytest.mark.heavy
def test_the_page_follows_runs_as_they_go_and_outlives_its_server(user, page):
    user.configure(GATED)
    with Server(user) as server:
        page.visit(server.address)
        page.expect_text("main", "Nothing has been submitted yet")
        user.submit("train", "lr=1,2")
        page.expect_column("loss", "60", "120")
        dots = page.expect_ink("loss by step", 10)
        page.click("1.2")
        page.click("Log")
        page.expect_text("#log", "reached step 1")
        user.write(user.home / "go-1", "")
        page.expect_column("loss", "30", "60")
        page.expect_text("#log", "reached step 2")
        page.expect_ink("loss by step", 5 * dots)
        page.type("find", "STEP 1")
        page.expect(lambda: page.text("#log"), "reached step 1\n".__eq__)
    page.expect_text("[role=alert]", "stint ui is not answering")
    for step in (2, 3):
        user.write(user.home / f"go-{step}", "")
    user.finish(1)
    with Server(user) as again:
        assert again.address == server.address
        page.expect_column("loss", "20", "40")
        page.expect_text("nav .chosen", "train", "2 runs")
        page.expect_none("[role=alert]")


@pytest.mark.heavy
def test_the_buttons_run_the_commands_and_cancelling_asks_first(user, page):
    user.configure(GATED)
    user.submit("train", "lr=1,2,3", "--max-parallel=1")
    with Server(user, 1) as server:
        page.visit(server.address)
        page.expect_column("state", "running", "pending", "pending")
        page.click("Hold")
        wait_until(lambda: [run["held"] for run in user.runs(1)] == [False, True, True], "holds")
        page.find("[aria-label='Tick 1.1']").click()
        page.click("Cancel")
        page.expect_text("dialog", "Cancel 1 run?", "stint cancel 1.1")
        page.press(ENTER)
        page.expect_none("dialog")
        page.click("Tag")
        page.type("tags", f"paper{ENTER}")
        page.expect_column("tags", "paper", "", "")
        assert user.states(1) == ["running", "pending", "pending"]
        page.click("Cancel")
        page.click("Cancel 1 run")
        page.expect_column("state", "cancelled", "pending", "pending")
        page.click("Clear the ticks")
        for step in (1, 2, 3):
            user.write(user.home / f"go-{step}", "")
        page.click("Release")
        page.expect_column("state", "cancelled", "completed", "completed")
        page.click("Resume")
        page.click("Resume 1 run")
        page.expect_column("state", "completed", "completed", "completed")
        page.click("Tag")
        page.type("tags", f",{ENTER}")
        page.expect_text(".outcome.failed", "name a tag")


@pytest.mark.heavy
def test_the_table_and_charts_are_those_of_ls_and_the_address_holds_them(user, page):
    user.configure(CURVES)
    user.finish(user.submit("train"))
    with Server(user, 1) as server:
        page.visit(server.address)
        page.expect_column("loss", "2600", "2602", "2700", "2702")
        page.choose("at", "min:loss")
        page.expect_column("loss", "100", "102", "200", "202")
        page.type("where", f"depht>7{ENTER}")
        page.expect_text("[role=alert]", "did you mean 'depth'")
        page.type("where", f"depth>7{ENTER}")
        page.expect_column("run", "1.3", "1.4")
        page.find("summary").click()
        page.find("[value='config.depth']").click()
        page.find("summary").click()
        page.expect_column("config.depth", "14", "14")
        page.choose("mean", "seed")
        page.choose("axis", "epoch")
        page.expect_ink("loss by epoch")
        page.choose("axis", "step")
        page.find("[name=smooth]").send_keys("\ue011")
        page.drag("[aria-label='loss by step'] .u-over", (-100, 0), (200, 0))
        page.expect_text("#curves", "Zoom out")

        page.driver.refresh()
        page.expect_column("loss", "201 ± 1.41")
        page.expect_ink("loss by step")
        page.point_at(".u-over", -10).perform()
        page.expect_text(".tip", "step 50", "201", "± 1.4 of 2")
        where = {"behavior": "allow", "downloadPath": str(user.home)}
        page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", where)
        page.find("[aria-label='Save as SVG']").click()
        saved = user.home / "loss-by-step.svg"
        wait_until(lambda: saved.exists() and saved.stat().st_size, "the chart")
        texts = {text.text for text in ElementTree.parse(saved).findall(".//{*}text")}
        assert {"loss", "step", "50"} < texts and "100" not in texts


@pytest.mark.heavy
def test_a_search_shows_its_front_and_what_mattered_live_and_in_a_report(user, page):
    script = 'echo "{\\"loss\\": $((9 * a + b)), \\"acc\\": $a}" >>"$STINT_METRICS_FILE"'
    words = ["--minimize=loss", "--maximize=acc", "a=1..4", "b=1..4", "--", "sh", "-c", script]
    user.finish(user.submit(*words))

    def check():
        page.expect_text("main", "Search")
        page.press("4")
        page.expect_text("#search", "No other beats the 4 on the front", "Front")
        page.expect_text(".importance", "for loss", "for acc", "a100%b0%")

    with Server(user, 1) as server:
        page.visit(server.address)
        page.expect(lambda: page.column("loss")[:4], ["10", "19", "28", "37"].__eq__)
        check()
    page.open_report(user, 1)
    check()


def test_a_long_log_shows_its_end_and_is_searched_whole(user):
    user.stint("run", "--", "seq", 5000)
    with Server(user) as server:
        assert "\n5000\n" in server.ask("log", id="1", lines=10)["text"]
        assert server.ask("log", id="1", lines=10, find="1234")["text"].endswith("1234\n")


@pytest.mark.heavy
def test_a_run_shows_its_failure_its_files_and_its_difference_from_another(user, page):
    user.write(user.home / "made/figure.svg", SCRIPTED_SVG)
    user.write(user.home / "made/page.html", MARKUP)
    user.configure("tasks: {train: {run: sh train.sh, params: {lr: 1}}}")
    for lr in (1, 2):
        script = f"echo 'depth: {lr}' >hparams.yaml; cp ~/made/* .; cat page.html; exit {lr}\n"
        user.write("train.sh", script)
        user.finish(user.submit("train", f"lr={lr}"))
    with Server(user) as server:
        page.visit(server.address)
        page.find("[aria-label='Show 1 too']").click()
        page.expect_column("lr", "2", "1")
        page.find("#runs .row[tabindex='0']").send_keys(DOWN)
        page.press(ENTER)
        page.expect_text("#run .verdict", "exited 1", MARKUP, "Try stint")
        page.click("Compare")
        page.expect_text("#diff", "-echo 'depth: 2'", "+echo 'depth: 1'")
        assert [row["differs in"] for row in page.rows("run")] == ["params.lr", "config.depth"]
        page.click("Files")
        page.find("//button[span='page.html']", "xpath").click()
        assert page.expect_text("#file", MARKUP) == MARKUP
        page.find(".crumbs :first-child").click()
        page.find("//button[span='figure.svg']", "xpath").click()
        page.expect(lambda: page.find("#run img").get_property("naturalWidth"), (40).__eq__)
        assert page.driver.title != "ran" and len(page.texts("img, script")) == 2
        page.press(ESCAPE)
        page.expect_none("#run")


@contextlib.contextmanager
def relay(user, server):
    """Like `ssh -L`: gives the server another port here, from the test host that it is on."""

    def carry(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept(port):
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket_on(user.cluster.login)
                far.connect(("127.0.0.1", port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[server.port], daemon=True).start()
        server.port = listener.getsockname()[1]
        yield f"http://127.0.0.1:{server.port}{server.path}"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.heavy
def test_a_hosts_runs_stand_beside_ones_own_and_come_back_after_an_outage(me, box, network, page):
    me.write("train.sh", 'echo loss=9; echo "loss=$1"; [ "$1" != 3 ] || sleep 600\n')
    me.stint("run", "train", "lr=1", "-P", "local")
    me.stint("submit", "train", "lr=2,3")
    with Server(me) as server, relay(me, server) as address:
        page.visit(f"{address}#ids=1+box:1&sort=metrics.loss")
        page.expect_column("loss", "1", "2", "3")
        page.expect_text("nav", "This machine", "box")
        page.click("box:1.2")
        page.click("Log")
        page.expect_text("#log", "loss=3")
        network.lines["box"].cut()
        page.expect_text("main [role=alert]", "box", "What it said last is shown")
        page.expect_column("state", "completed", "completed", "running")
        network.lines["box"].mend()
        page.expect_none("[role=alert]")
        page.click("Cancel")
        page.click("Cancel 1 run")
        page.expect_column("state", "completed", "completed", "cancelled")
