"""Tags and notes, and finding or deleting submissions by filters."""

import datetime
import json
import random
from pathlib import Path

import pytest
from support.waiting import wait_until


def run(user, *words, **options):
    script = 'echo saved >model; [ "$n" != 3 ]'
    user.finish(user.submit(*words, "--", "sh", "-c", script, **options))


def found(user, *words, **options):
    return [row["id"] for row in user.json("ls", *words, **options)]


def submitted_on(user, id, day):
    plan = user.store / f"submissions/0/{id}/plan.jsonl"
    head = json.loads(plan.read_text())
    head["time"] = datetime.datetime.fromisoformat(f"{day}+00:00").timestamp()
    plan.write_text(json.dumps(head) + "\n")


def test_labels_come_from_settings_and_change_later(user):
    user.configure("defaults: {tag: vision}")
    run(user, "n=1,2", "--tag", "paper,v2", "--tag", "draft", "--note", "two rates")
    run(user)
    first, second = user.json("ls")
    assert (first["tags"], first["note"]) == (["paper", "v2", "draft"], "two rates")
    assert (second["tags"], second["note"]) == (["vision"], None)
    user.stint("tag", 1, "--remove", "draft")
    user.stint("tag", "1.2", "best", "--note", "figure 3")
    assert user.json("tag", 1, 2, "--tag", "2026") == [
        {"id": "1", "tags": ["paper", "v2", "2026"], "note": "two rates"},
        {"id": "1.2", "tags": ["paper", "v2", "best", "2026"], "note": "figure 3"},
        {"id": "2", "tags": ["vision", "2026"], "note": None},
    ]
    assert user.json("ls")[0]["run_tags"] == {"best": "2"}
    assert "paper,v2,2026,(best)  two rates" in user.stint("ls").stdout
    story = user.stint("show", "1.2").stdout
    assert "tags       paper, v2, best, 2026\n  note       figure 3" in story
    assert found(user, "--tag", "2026") == [1, 2]
    assert found(user, "--tag", "vision", "--tag", "2026") == [2]
    assert found(user, "--tag", "best") == [1] == found(user, "--grep", "two r")
    assert found(user, "--tag", "best", "--runs") == ["1.2"] == found(user, 1, "--tag", "best")
    assert user.stint("path", "--tag", "best").stdout == user.run("1.2")["dir"] + "\n"
    assert [one["id"] for one in user.json("report", "--tag", "2026")["submissions"]] == [1, 2]
    assert user.stint("ls", "--tag", "draft").stderr == "stint: nothing matches\n"
    assert "no tag 'draft'" in user.stint("tag", 1, "-r", "draft", "--note", "").stderr
    assert [one["note"] for one in user.runs(1)] == [None, "figure 3"]
    for words, offered in (("ls --tag v", "v2 vision"), ("tag 1 b", "best")):
        lines = user.stint("completion", "--candidates", "--", *words.split()).stdout.split()
        assert sorted(lines[1:]) == offered.split()


def test_any_series_of_changes_leaves_each_run_with_its_tags(user):
    run(user, "n=1..4", "--tag", "a")
    draw = random.Random(1)
    tags = {index: {"a"} for index in range(1, 5)}
    for _ in range(25):
        chosen = sorted(draw.sample(list(tags), draw.randint(1, 4)))
        id = "1" if len(chosen) == 4 else "1." + ",".join(map(str, chosen))
        tag, removes = draw.choice("ab"), draw.random() < 0.5
        user.stint("tag", id, tag, *["--remove"] * removes)
        for index in chosen:
            (tags[index].discard if removes else tags[index].add)(tag)
        assert [set(one["tags"]) for one in user.runs(1)] == list(tags.values())


def test_tags_from_many_shells_at_once_are_all_kept(user):
    run(user)
    user.command("sh", "-c", "for n in $(seq 12); do stint tag 1 t$n & done; wait")
    assert sorted(user.run(1)["tags"]) == sorted(f"t{n}" for n in range(1, 13))


def test_filters_by_time_and_project(user):
    user.env["TZ"] = "UTC"
    user.configure("{}")
    user.write("inner/file", "")
    user.write(user.home / "other/stint.yaml", "{}")
    run(user)
    run(user, "n=3", cwd=user.home / "other")
    run(user, "n=1,3", cwd="inner")
    submitted_on(user, 1, "2020-02-29T13:59")
    assert found(user, "--since", "1d") == found(user, "--since", "2020-02-29 14:00") == [2, 3]
    assert found(user, "--before", "2w") == found(user, "--before", "2020-03-01") == [1]
    assert found(user, "--project", ".", cwd="inner") == [1, 3]
    assert found(user, "--project", "other") == found(user, "--project", "../other/") == [2]
    assert found(user, "--project", ".", "--state", "failed", "--since", "1h", "--runs") == ["3.2"]
    assert found(user, 1, "--since", "1d") == []


@pytest.mark.parametrize(
    "words, cause",
    [
        (["gc", "--tag", ""], "--tag is empty"),
        (["gc", "--tag", ","], "--tag is empty"),
        (["gc", "--project", ""], "--project is empty"),
        (["gc", "--state", "", "--tag", "a"], "--state is empty"),
        *((["gc", "--since", bad], "takes an age") for bad in ("7", "2026-12", "2026-02-30", "x")),
        (["gc", "--before", "unlimited"], "takes an age"),
        (["tag"], "needs an id"),
        (["tag", "paper"], "not an id"),
        (["tag", "1", "--remove"], "name a tag"),
        (["tag", "1", ""], "name a tag"),
    ],
)
def test_a_filter_or_tag_that_is_not_clear_is_refused(user, words, cause):
    assert cause in user.stint(*words, status=2).stderr


def test_gc_deletes_only_the_ended_runs_that_match(user):
    user.configure("{}")
    run(user, "n=2,3", "--tag", "tmp")
    run(user, "n=2,3")
    user.submit("--tag", "tmp", "--", "sh", "-c", "echo saved >model; echo up; sleep 600")
    user.await_log(3, "up")
    models = [Path(one["dir"], "model") for one in user.json("ls", 1, 2, 3)]

    def left():
        return "".join("x" if model.exists() else "-" for model in models)

    assert "would delete the files of 1.1-2" in user.stint("gc", "--tag=tmp", "--dry-run").stdout
    partial = user.stint("gc", "--state=failed", "--forget", status=1)
    assert "only part of 2 matches" in partial.stderr
    assert left() == "xxxxx"
    assert user.json("gc", "--tag", "tmp", "--state", "failed")["runs"] == ["1.2"]
    assert user.json("gc", 2, "--state", "completed")["runs"] == ["2.1"]
    assert left() == "x--xx"
    assert "gc leaves" in user.stint("gc", "--tag", "tmp", "--forget").stderr
    assert left() == "---xx" and found(user) == [2, 3]


@pytest.mark.slow
def test_the_cache_of_rows_follows_every_change_and_may_be_damaged(user):
    for _ in range(3):
        run(user, "n=3", "--tag", "a")

    def cache():
        assert found(user, "--tag", "a", "--state", "failed") == [1, 2, 3]
        files = user.store.glob("cache/submissions-*")
        return next((file for file in files if file.read_text().count("\n") == 4), None)

    wait_until(cache, "all three in the cache")
    whole = cache().read_text()
    assert user.json("ls", "--all") == user.json("ls")
    for damaged in (whole[:-30], whole.replace('"name":"', '"name":'), "\0" * 99, whole):
        cache().write_text(damaged)
        assert user.json("ls", "--all") == user.json("ls")
    user.stint("tag", 1, "--remove", "a")
    user.stint("gc", 2, "--forget")
    assert found(user, "--tag", "a") == [3]
    user.stint("resume", 3, "--setup", "sleep 600")
    assert found(user, "--state", "failed") == [1]
