"""`show`, `report` and --json account for all of a run's time."""

import json
import random
import re

import pytest
from support.waiting import wait_until

PARTS = ("waiting", "setup", "training", "lost", "handover", "spares")
HOUR = 3600


def account_of(user, id):
    return user.json("show", id)[0]["account"]


def rewrite_life(user, attempts, **settings):
    """Gives a real submission these attempts on Slurm. Their times count from the submission."""
    user.stint("run", "--no-snapshot", "--", "true")
    wait_until(lambda: not user.processes(), "the queue to save its results and leave")
    (folder,) = user.store.glob("submissions/*/1")
    (records,) = user.store.glob("runs/*/records/1")
    plan = json.loads((folder / "plan.jsonl").read_text())
    plan["stages"][0]["flags"] = {**plan["stages"][0]["flags"], **settings}
    plan["stages"][0]["resolved"]["backend"] = "slurm"
    (folder / "plan.jsonl").write_text(json.dumps(plan) + "\n")
    user.delete_results(1)
    began = json.loads((folder / "journal-1.jsonl").read_text().splitlines()[0])["time"]
    times = ("job_eligible", "job_started", "started", "training_at", "saved_at", "ended")
    for number, facts in enumerate(attempts, 1):
        facts = {key: value + began if key in times else value for key, value in facts.items()}
        hosts = [f"n{node}" for node in range(settings.get("nodes", 1))]
        usual = {"round": 1, "backend": "slurm", "job_id": "1", "hosts": hosts}
        (records / f"attempt-{number}.jsonl").write_text(json.dumps({**usual, **facts}) + "\n")


def attempt(started, setup, training, ended_by="exit", **facts):
    verdict = "completed" if ended_by == "exit" else "continue"
    times = {"started": started, "training_at": started + setup}
    times["ended"] = started + setup + training
    return {**times, "ended_by": ended_by, "verdict": verdict, **facts}


def test_a_real_run_shows_its_setup_and_the_work_that_a_crash_lost(user):
    script = "[ $STINT_ATTEMPT = 2 ] && exit; sleep 1; echo 1 >state; sleep 3; exit 1"
    flags = ["--retries=1", "--checkpoint=state", "--setup=sleep 0.5"]
    user.stint("run", *flags, "--", "sh", "-c", script)
    account = account_of(user, 1)
    assert account["setup"] >= 1 and account["training"] >= 0.9 and account["lost"] >= 3
    assert account["lost_is_known"] and account["setting"]
    first, last = user.run(1)["attempts"]
    submitted = user.json("ls")[0]["submitted"]
    assert submitted - 0.01 <= last["ended"] - account["total"] <= first["started"] + 0.01
    shown = user.stint("show", 1).stdout
    assert f"productive {account['summary']}" in shown and account["advice"] in shown
    user.stint("report", 1, "-o", "report.html")
    assert account["summary"] in (user.project / "report.html").read_text()


def test_each_stretch_of_a_life_is_counted_once(user):
    first = attempt(1800, 120, 7200, "node_failure", saved_at=8820, stays=True, spare_nodes=1)
    second = attempt(9130, 165, 3600, "asked", lease_wait=45, saved_at=12885, spare_nodes=1)
    third = attempt(13500, 120, 1000, job_eligible=12898, job_started=13498)
    rewrite_life(user, [first, second, third], nodes=10)
    account = account_of(user, 1)
    expected = (1800 + 600, 360, 6900 + 3590 + 1000, 300, 10 + 45 + 10 + 3 + 2, 1109.5)
    assert [account[part] for part in PARTS] == pytest.approx(expected, abs=0.01)
    assert account["productive_share"] == pytest.approx(11490 / (14620 + 1109.5), abs=1e-4)


@pytest.mark.parametrize(
    "first, gap, setting",
    [
        (attempt(1, 1, 9 * HOUR, "node_failure", saved_at=9 * HOUR), 2 * HOUR, "spare_nodes"),
        (attempt(1, 1, 9 * HOUR, "preempted", saved_at=5 * HOUR), 60, "checkpoint"),
        (attempt(1, 1, 9 * HOUR, "preempted", saved_at=9 * HOUR), 2 * HOUR, "time_min"),
        (attempt(1, 1, 9 * HOUR, "time_limit", saved_at=8 * HOUR), 60, "warn"),
        (attempt(1, 1, 9 * HOUR, "stalled", saved_at=6 * HOUR), 60, "stall"),
        (attempt(1, HOUR, 9 * HOUR, "asked"), 60, "setup"),
        (attempt(1, HOUR, HOUR, "asked", nodes=[{"data.x": {"seconds": 3000}}]), 60, "data"),
        (attempt(1, 1, 9 * HOUR, "asked", spare_nodes=8), 60, "spare_nodes"),
        (attempt(1, 1, 9 * HOUR, "asked"), 3, None),
    ],
)
def test_it_names_the_setting_that_would_gain_most(user, first, gap, setting):
    rewrite_life(user, [first, attempt(first["ended"] + gap, 1, HOUR)], nodes=64)
    assert account_of(user, 1)["setting"] == setting


def test_work_that_was_cut_off_with_no_known_checkpoint_is_not_called_safe(user):
    rewrite_life(user, [attempt(1, 1, HOUR, "preempted"), attempt(HOUR + 9, 1, HOUR)])
    account = account_of(user, 1)
    assert not account["lost_is_known"] and account["setting"] == "checkpoint"
    assert re.search(r"productive at most 99\.\d%", user.stint("show", 1).stdout)


def test_a_crash_with_nothing_saved_is_not_productive(user):
    rewrite_life(user, [attempt(1, 1, HOUR, verdict="failed", exit_code=1)])
    account = account_of(user, 1)
    assert (account["productive_share"], account["lost"]) == (0, HOUR)
    assert "productive" not in user.stint("show", 1).stdout


def test_the_parts_add_up_whatever_the_clocks_and_records_say(user):
    draw = random.Random(1)
    attempts, now = [], 0
    for _ in range(60):
        cause = draw.choice(["asked", "time_limit", "node_failure", "preempted", "stalled"])
        facts = attempt(now + draw.uniform(0, 99), draw.uniform(0, 50), draw.uniform(0, 999), cause)
        now = facts["ended"]
        for key in draw.sample(["job_eligible", "job_started", "saved_at", "training_at"], 2):
            facts[key] = now + draw.uniform(-1500, 100)
        attempts.append({**facts, "lease_wait": draw.choice([0, 45]), "stays": draw.random() < 0.3})
    rewrite_life(user, [*attempts, attempt(now, 0, 1)])
    account = account_of(user, 1)
    assert min(account[part] for part in PARTS) >= 0
    assert sum(account[part] for part in PARTS) == pytest.approx(now + 1, abs=0.01)
