"""What a run's folder shares with the project, and what stays in it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.containers import RUNTIMES

SAVE_AND_LOAD = "cat $0/state 2>/dev/null; echo $n >$0/state"
MEGABYTE = b"x" * (1 << 20)


def sh(user, script, *flags, **options):
    return user.stint("run", *flags, "--", "sh", "-c", script, **options)


def notices(run):
    return "\n".join(line for attempt in run["attempts"] for line in attempt["notices"] or [])


def left_in(run):
    folder = Path(run["dir"])
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_runs_have_their_own_output_folders_which_start_empty(anywhere):
    user = anywhere
    folders = ["ckpt", "logs", "out", "results", "sub/checkpoint", "saved_models", "mlruns"]
    user.configure("")
    user.write(".gitignore", "".join(f"{name}/\n" for name in folders) + "output/*\n!.gitkeep\n")
    user.write("output/.gitkeep", "")
    user.write(
        "each.sh", f"for f in {' '.join(folders)} output; do sh -c '{SAVE_AND_LOAD}' $f; done"
    )
    for name in [*folders, "output"]:
        user.write(f"{name}/state", "mine\n")
    runs = user.finish(user.submit("--max-parallel", "1", "n=1..3", "--", "sh", "-e", "each.sh"))
    for number, run in enumerate(runs, 1):
        assert (run["state"], user.output(run["id"]), notices(run)) == ("completed", "", "")
        for name in [*folders, "output"]:
            assert Path(run["dir"], name, "state").read_text() == f"{number}\n"
            assert (user.project / name / "state").read_text() == "mine\n"


def test_a_declared_checkpoint_is_absent_until_the_run_saves_it(user):
    user.configure("defaults: {checkpoint: ckpt}")
    user.write(".gitignore", "ckpt\n")
    user.write("ckpt/state", "mine")
    sh(user, "[ ! -e ckpt ] && [ ! -e ckpt/state ]")


SAVES = {
    "truncate": "echo $n >$f",
    "append": "echo $n >>$f",
    "rename": "echo $n >$f.tmp; mv $f.tmp $f",
}


@pytest.mark.parametrize(
    "way, flags",
    [(way, []) for way in SAVES] + [("append", ["--share-code"]), ("append", ["--dir=named/{n}"])],
)
def test_what_a_run_saves_in_an_ignored_folder_is_its_own(user, way, flags):
    user.configure("defaults: {copy_limit: 1M}")
    user.write(".gitignore", "models/\nstash/\n/top.safetensors\n")
    large = "mine\n" * 300_000
    mine = {"models/best.pt": large, "stash/a/b/last.ckpt": large, "top.safetensors": large}
    mine |= {"stash/a/notes": "mine\n", "stash/linked": "mine\n"}
    for name, content in mine.items():
        user.write(name, content)
    user.write("stash/unused/input", "read\n")
    (user.project / "stash/latest").symlink_to("linked")
    names = " ".join([*mine, "stash/a/new"]).replace("linked", "latest")
    user.write("save.sh", f"cat stash/unused/input; for f in {names}; do {SAVES[way]}; done")
    for run in user.finish(user.submit(*flags, "n=1,2", "--", "sh", "-e", "save.sh")):
        assert (run["state"], user.output(run["id"]), notices(run)) == ("completed", "read\n", "")
        for name in names.split():
            name = name if way == "rename" else name.replace("latest", "linked")
            before = mine.get(name, "") if way == "append" else ""
            assert Path(run["dir"], name).read_text() == f"{before}{run['index']}\n"
        assert "stash/unused" not in left_in(run)
    assert {name: (user.project / name).read_text() for name in mine} == mine
    assert not (user.project / "stash/a/new").exists()


def test_a_worker_and_a_continued_run_have_their_own_ignored_folder(on_cluster):
    user = on_cluster
    user.configure("")
    user.write(".gitignore", "models/\n")
    user.write("models/best.pt", "mine\n")
    user.write("models/vocabulary", "words\n")
    script = "echo $n >>models/best.pt; cat models/*"
    user.finish(user.submit("--workers=1", "n=1,2", "--", "sh", "-c", script))
    assert user.stint("rerun", "1.2", "--continue", "--wait").stdout == "mine\n2\n2\nwords\n"
    assert (user.project / "models/best.pt").read_text() == "mine\n"


@pytest.mark.parametrize("name", ["stash/a/last.ckpt", "stash/a/last.ckpt/weights"])
def test_a_copy_of_the_users_checkpoint_is_not_one_to_continue_from(user, name):
    user.configure("defaults: {checkpoint: '**/last.ckpt'}")
    user.write(".gitignore", "stash/\n")
    user.write(name, "mine")
    assert sh(user, 'echo "[$STINT_CHECKPOINT]"').stdout == "[]\n"


def sparse(user, name, size):
    os.truncate(user.write(name, ""), size)


def test_a_dataset_is_neither_copied_nor_walked_whatever_it_is_called(user):
    user.configure("")
    user.write(".gitignore", "corpus/\n")
    for number in range(1001):
        user.write(f"corpus/images/{number}", "")
    sparse(user, "corpus/tokens.bin", 1 << 40)
    user.write("corpus/z/best.pt", "mine")
    script = "test -L corpus/images; stat -Lc%s corpus/tokens.bin; echo >corpus/z/best.pt"
    assert sh(user, f"set -e; {script}").stdout == f"{1 << 40}\n"
    assert (user.project / "corpus/z/best.pt").read_text() == "mine"
    user.write("unseen.sh", "echo >corpus/images/new")
    assert "your own corpus/images changed" in user.stint("run", "--", "sh", "unseen.sh").stderr
    sh(user, "echo own >corpus/images/0; echo >corpus/images/named; test -e corpus/images/1000")
    assert (user.project / "corpus/images/0").read_text() == ""
    assert not (user.project / "corpus/images/named").exists()


@pytest.mark.parametrize("ignored, limit", [("features/", "50M"), ("*.npy", "55M")])
def test_what_is_no_dataset_is_copied_whatever_it_is_called(user, ignored, limit):
    user.configure(f"defaults: {{copy_limit: {limit}}}")
    user.write(".gitignore", f"{ignored}\nshards/\n")
    sparse(user, "features/cache.npy", 60 << 20)
    for number in range(9):
        sparse(user, f"shards/{number}.tar", 60 << 20)
    user.write("save.sh", "echo own >features/cache.npy; test -L shards/0.tar")
    assert notices(user.finish(user.submit("--", "sh", "-e", "save.sh"))[0]) == ""
    assert (user.project / "features/cache.npy").stat().st_size == 60 << 20


def test_a_large_file_that_the_command_writes_is_the_runs_own(user):
    user.configure("defaults: {copy_limit: 1M}")
    user.write(".gitignore", "stash/\n")
    original = user.write("stash/table.db", 2 * MEGABYTE)
    sh(user, "echo >stash/table.db")
    assert original.read_bytes() == 2 * MEGABYTE


@pytest.mark.parametrize("way_out", ["--links=zoo", "--links=*.pt", "--outputs=zoo/big.pt"])
def test_models_too_large_to_copy_are_refused_and_not_shared_unasked(user, way_out):
    user.configure("")
    user.write(".gitignore", "zoo/\n")
    sparse(user, "zoo/big.pt", 1 << 40)
    assert "the most is in zoo; if runs only read" in user.refused("submit", "--", "true")
    user.write("look.sh", "[ -e zoo/big.pt ]")
    user.stint("run", way_out, "--", "sh", "look.sh", status=int("outputs" in way_out))


def test_the_homes_of_data_and_the_projects_own_links_are_shared(user):
    user.configure("")
    user.write(".gitignore", "data/\nstash/\nscratch\n")
    for name in ("data/old", "stash/.cache/old", "stash/env/pyvenv.cfg", "../elsewhere/old"):
        user.write(name, "")
    (user.project / "scratch").symlink_to(user.home / "elsewhere")
    made = ["data/new", "stash/.cache/new", "stash/env/new", "scratch/new"]
    assert "changed" not in sh(user, f"touch {' '.join(made)}").stderr
    assert all((user.project / name).exists() for name in made)


@pytest.mark.parametrize("flags", [[], ["--share-code"], ["--ref=HEAD"], ["--dir=../own"]], ids=str)
def test_a_copy_is_never_more_open_than_the_original(user, flags):
    user.configure("")
    user.write(".gitignore", "stash/\nlogs/\n")
    for name in ("secret/a/key", "team/notes", "stash/inner/key", "logs/old", "open/shy"):
        user.write(name, "text")
    user.commit()
    modes = {".": 0o750, "secret": 0o700, "team": 0o750, "stash/inner": 0o700, "logs": 0o700}
    modes |= {"open": 0o755, "open/shy": 0o640, "stash/inner/key": 0o600, ".git": 0o700}
    for name, mode in modes.items():
        (user.project / name).chmod(mode)
    user.write("../look.sh", f"stat -c %a {' '.join(modes)}; echo >secret/made")
    seen = user.stint("run", *flags, "--", "sh", user.home / "look.sh").stdout.split()
    assert [int(mode, 8) | 0o200 for mode in seen] == list(modes.values())
    user.stint("restore", 1, "../restored")
    user.stint("fetch", 1, "--to=../fetched")
    for copy in ("restored", "fetched"):
        assert (user.home / copy / "secret").stat().st_mode & 0o77 == 0


def test_links_allows_writes_and_stints_own_files_are_no_change(user):
    user.configure("defaults: {links: [cache, shared.db], runs_dir: scratch/runs}")
    user.write(".gitignore", "cache/\nscratch/\n*.db\n")
    for name in ("cache/old", "shared.db", "scratch/runs/old"):
        user.write(name, "")
    assert "changed" not in sh(user, "echo new | tee cache/new shared.db mine").stderr
    assert (user.project / "shared.db").read_text() == "new\n"


def test_a_rewritten_file_is_the_runs_own_copy(anywhere):
    user = anywhere
    user.configure("")
    originals = {"model.safetensors": b"weights", "sub/.env": b"", "tracked.bin": 11 * MEGABYTE}
    user.write(".gitignore", "*.safetensors\n.env\ntool\n")
    user.write("tool", "#!/bin/sh\necho ran", executable=True)
    for name, content in originals.items():
        user.write(name, content)
    user.commit()
    user.write("change.sh", f"./tool; for f in {' '.join(originals)}; do echo more >>$f; done")
    assert user.stint("run", "--", "sh", "change.sh").stdout == "ran\n"
    run = user.run(1)
    assert left_in(run) == sorted([*originals, "sub"])
    for name, content in originals.items():
        assert (user.project / name).read_bytes() == content
        assert Path(run["dir"], name).read_bytes() == content + b"more\n"


def test_a_file_too_large_to_copy_is_never_changed_in_silence(user):
    user.configure("defaults: {copy_limit: 2M}")
    user.write(".gitignore", "*.bin\n")
    original = user.write("large.bin", 3 * MEGABYTE)
    user.write("small.bin", MEGABYTE)
    result = sh(user, "echo | tee small.bin large.bin; test -L large.bin", status=None)
    assert "changes your original: large.bin\n" in result.stderr
    if result.returncode == 0:
        assert "your own large.bin changed" in result.stderr and "copy_limit" in result.stderr
    else:
        assert original.read_bytes() == 3 * MEGABYTE, "a clone"
    assert (user.project / "small.bin").read_bytes() == MEGABYTE


def test_a_dataset_of_ignored_files_is_not_copied_for_each_run(user):
    user.configure("")
    user.write(".gitignore", "*.jpg\n*.safetensors\n")
    user.write("model.safetensors", MEGABYTE)
    for number in range(600):
        user.write(f"images/{number}.jpg", "picture")
    counts = sh(
        user, "[ ! -L model.safetensors ] && cat images/* | wc -c; find images -type f | wc -l"
    )
    size, copies = map(int, counts.stdout.split())
    assert size == 600 * len("picture") and copies <= 200


@pytest.mark.parametrize(
    "settings",
    [
        "run: [cat, data/train.pt]",
        "run: cat ./data/train.pt | cat",
        "run: cat data/t*.pt",
        "run: [python3, -c, \"print(open('data/train.pt').read(), end='')\"]",
        "run: [sh, read.sh, --from=data/train.pt]",
        "run: [cat, 'data/{split}.pt']\n    params: {split: train}",
        "run: cat data/${split}.pt\n    params: {split: train}",
        "run: sh -c 'cat $file'\n    params: {file: data/train.pt}",
        "run: cat $FILE\n    env: {FILE: data/train.pt}",
        'run: cat "data/with space.pt"',
        "run: [cat, checkpoints/old/weights]",
        "run: [sh, read.sh, --load=checkpoints/old]",
    ],
)
def test_an_input_that_is_named_is_there_even_if_it_looks_like_an_output(user, settings):
    user.configure(f"tasks:\n  read:\n    {settings}\n")
    user.write(".gitignore", "*.pt\ncheckpoints\n")
    user.write("read.sh", "find ${1#*=} -type f -exec cat {} +; [ ! -e data/other.pt ]")
    for name in ("data/train.pt", "data/with space.pt", "checkpoints/old/weights", "data/other.pt"):
        user.write(name, "input")
    assert user.stint("run", "read").stdout == "input"


def test_a_checkpoint_folder_that_may_be_an_input_is_not_emptied_in_silence(user):
    user.configure("")
    user.write(".gitignore", "ckpt/\n")
    user.write("ckpt/weights", "mine")
    said = user.stint("run", "--", "true", "--ckpt_dir", "ckpt").stderr
    assert "starts without yours" in said and "ckpt" in said


def test_a_dataset_that_an_earlier_run_wrote_is_one_link(user):
    user.configure("")
    user.write(".gitignore", "outputs/\n")
    for number in range(1001):
        user.write(f"outputs/shards/{number}", "")
    sh(user, "test -L outputs/shards")


def test_the_folder_that_one_submits_from_is_no_output(user):
    user.configure("")
    user.write(".gitignore", "results/\n")
    user.write("results/plot.sh", "cat table")
    user.write("results/table", "rows")
    assert user.stint("run", "--", "sh", "plot.sh", cwd="results").stdout == "rows"


def test_each_run_of_a_long_sweep_or_a_list_has_its_input(user):
    user.configure("")
    user.write(".gitignore", "*.pt\n")
    user.write("shard-77.pt", "found")
    assert (
        "shard-77.pt"
        in user.stint("submit", "--dry-run", "n=1..99", "--", "cat", "shard-{n}.pt").stderr
    )
    user.write("jobs", "true\ncat shard-77.pt\n")
    user.finish(user.submit("--commands", "jobs"))
    assert user.output("1.2") == "found"


@pytest.mark.parametrize(
    "words", ["--output best.pt", "-o best.pt", "model.save_path=best.pt", "2>best.pt"]
)
def test_a_path_that_is_named_as_a_destination_is_no_input(user, words):
    user.configure("")
    user.write(".gitignore", "*.pt\n")
    user.write("check.sh", "[ ! -s best.pt ]")
    user.write("best.pt", "mine")
    assert "will not have" not in sh(user, f"sh check.sh {words}").stderr


@pytest.mark.parametrize("path", ["data/train.pt", "logs/old/x", "../data/x", "$PWD/data/train.pt"])
def test_show_names_an_input_that_was_left_out_and_the_line_that_brings_it(user, path):
    user.configure("")
    user.write(".gitignore", "*.pt\nlogs\n")
    user.write("read.sh", f'cat "{path}"')
    user.write(path.replace("$PWD/", ""), "input")
    user.stint("run", "--", "sh", "read.sh", status=1)
    shown = user.stint("show", 1).stdout
    assert "but not in the run's folder" in shown
    user.configure("defaults:\n  " + re.search("'(links: .*?)' to stint.yaml", shown)[1])
    assert user.stint("run", "--", "sh", "read.sh").stdout == "input"


def test_show_names_what_was_left_out_even_if_the_program_does_not(user):
    user.configure("")
    user.write(".gitignore", "*.pt\n")
    user.write("data/train.pt", "")
    user.write("look.sh", "[ -e data/train.pt ]")
    user.stint("run", "--", "sh", "look.sh", status=1)
    assert "started without data/train.pt" in user.stint("show", 1).stdout


def test_paths_beside_the_project_work_and_each_run_has_its_own_surroundings(anywhere):
    user = anywhere
    user.configure("")
    user.write("sub/code", "frozen ")
    for name in ("../data/x", "../records/x", "../1/x", "../../far/x"):
        user.write(name, "read ")
    script = "cat ../../data/x ../../records/x ../../1/x ../../../far/x"
    script += f" '../../{user.project.name}/sub/code'"
    id = user.submit("n=1,2", "--", "sh", "-c", f"{script}; echo $n >../../made", cwd="sub")
    user.write("sub/code", "edited")
    for number, run in enumerate(user.finish(id), 1):
        assert user.output(run["id"]) == "read " * 4 + "frozen "
        assert Path(run["dir"], "../made").read_text() == f"{number}\n"
    assert user.stint("rerun", f"{id}.1", "--wait").stdout == "read " * 4 + "frozen "
    user.stint("gc", f"{id}.1")
    assert sorted(os.listdir(next(user.store.glob(f"runs/{id}-*")))) == ["2", "records"]
    assert (user.home / "data/x").exists()


@pytest.mark.parametrize(
    "link, cwd", [("../data", ""), ("../data/", ""), ("../data/*.csv", ""), ("../../data", "sub")]
)
def test_links_may_lead_out_of_the_project(user, link, cwd):
    user.configure("")
    user.write("../data/x.csv", "beside")
    user.write("sub/read.sh", 'cd "$STINT_RUN_DIR"; cat ../data/x.csv; echo >../data/new')
    result = user.stint(
        "run", "--links", link, "--", "sh", "read.sh" if cwd else "sub/read.sh", cwd=cwd
    )
    assert result.stdout == "beside" and "changed" not in result.stderr
    assert (user.home / "data/new").exists()


def test_runs_never_meet_in_silence_in_a_new_output_beside_the_project(user):
    user.configure("")
    sh(user, "echo $n >>../made", "n=1,2")
    assert [Path(run["dir"], "../made").read_text() for run in user.runs(1)] == ["1\n", "2\n"]
    user.write("unseen.sh", "echo $n >>../made")
    assert "../made lies outside" in user.stint("run", "n=1,2", "--", "sh", "unseen.sh").stderr


DAMAGE = """
    if [ $STINT_ATTEMPT = 1 ]; then
        rm -r todo queue/ data ignored; : >emptied; mv renamed new-name; exit {}
    fi
    LC_ALL=C ls; cat emptied
"""


@pytest.mark.parametrize("first_exit", [75, 1], ids=["continued", "resumed"])
def test_what_the_program_deleted_or_emptied_stays_so(anywhere, first_exit):
    user = anywhere
    user.configure("")
    user.write(".gitignore", "data\nignored\n")
    for name in ("todo", "queue/a", "emptied", "renamed", "data/x", "ignored"):
        user.write(name, "text")
    user.write("main.sh", DAMAGE.format(first_exit))
    id = user.submit("--", "sh", "main.sh")
    if user.finish(id)[0]["state"] == "failed":
        user.stint("resume", id, "--wait")
    assert user.output(id).split() == ["emptied", "main.sh", "new-name", "stint.yaml"]


def test_a_file_that_a_power_cut_emptied_comes_back(user):
    user.configure("")
    user.write("work.sh", "echo worked")
    cut = "touch -r work.sh time; : >work.sh; touch -r time work.sh; exit 75"
    assert sh(user, f"[ $STINT_ATTEMPT = 2 ] || {{ {cut}; }}; sh work.sh").stdout == "worked\n"


def test_a_copy_that_was_cut_short_is_made_whole(user):
    user.configure("")
    user.write("a-first", "whole")
    user.write("z-last", "lost")
    user.stint("run", "--", "cat", "a-first")
    stored = next(path for path in user.store.glob("objects/*/*") if path.read_text() == "lost")
    away = stored.rename(user.home / "away")
    user.stint("rerun", 1, "--wait", status=1)
    Path(user.run(2)["dir"], "a-first").write_text("wh")
    away.rename(stored)
    user.stint("resume", 2, "--wait")
    assert user.output(2) == "whole" and left_in(user.run(2)) == []


def test_a_purged_folder_begins_anew(user):
    user.configure("")
    user.write("todo", "there")
    sh(user, "cat todo && rm todo; [ $STINT_ATTEMPT = 2 ]", status=1)
    shutil.rmtree(user.run(1)["dir"])
    user.stint("resume", 1, "--wait")
    assert user.output(1).count("there") == 2


def test_the_clean_up_leaves_what_the_program_made_or_linked_to(anywhere):
    user = anywhere
    user.configure("""
        tasks:
          make:
            run: |
              echo same >result; cp config copy; ln hard hard2; mkdir out
              ln -s ../config out/relative; ln -s "$PWD/deep/file" out/absolute
              ln -s ../pkg out/folder; ln -s ../alias out/chain; ln -s ../data/x out/data
          use: {needs: make, run: 'ln -s "$STINT_NEEDS_MAKE/for-later" from-make'}
        """)
    user.write(".gitignore", "data/\n")
    for name in "result config hard deep/file pkg/a/b aliased data/x for-later unused".split():
        user.write(name, "same\n")
    (user.project / "alias").symlink_to("aliased")
    made, used = user.finish(user.submit("use"))
    for (
        name
    ) in "result copy hard2 out/relative out/absolute out/folder/a/b out/chain out/data".split():
        assert Path(made["dir"], name).read_text() == "same\n"
    assert Path(used["dir"], "from-make").read_text() == "same\n"
    assert "unused" not in left_in(made) and left_in(used) == ["from-make"]


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_container_sees_the_same_folder_and_git(user, provide, runtime):
    box = provide(user, runtime)
    libraries = re.findall(r"/\S+", user.command("ldd", "/usr/bin/git").stdout)
    mounts = ["/usr/bin/git:/bin/git", *(f"{os.path.realpath(path)}:{path}" for path in libraries)]
    user.configure(
        f"defaults: {{container: {{image: '{box.image}', runtime: {runtime}, mounts: {mounts}}}}}"
    )
    user.write(".gitignore", "data/\nlogs/\n*.safetensors\n*.pt\n")
    user.commit()
    user.git("worktree", "add", "-qb", "side", "../trees/side")
    for name in ("data/old", "logs/old", "model.safetensors", "init.pt", "../beside/x"):
        user.write(f"../trees/side/{name}", "read ")
    sparse(user, "../trees/beside/large", 1 << 30)
    script = """
        test -s ../beside/large
        cat ../beside/x init.pt model.safetensors; ls logs; git status -sb; git log --format=%s
        echo new >model.safetensors; echo >data/new
    """
    result = user.stint("run", "--", "sh", "-ec", script, cwd="../trees/side")
    assert result.stdout == "read read read ## side\nchange\n"
    assert (user.home / "trees/side/data/new").exists()
    assert (user.home / "trees/side/model.safetensors").read_text() == "read "


FILES = ["a", "d/b", "d/e/c", "ignored.txt", "model.pt", "logs/x", "own/f", "own/g/h"]
STEPS = st.tuples(
    st.sampled_from(["rm -f", ": >", "echo same >", "echo $RANDOM >>"]), st.sampled_from(FILES)
)


@given(
    attempts=st.lists(
        st.tuples(st.lists(STEPS, max_size=3), st.sampled_from([75, 1])), min_size=1, max_size=3
    )
)
def test_each_attempt_finds_the_folder_as_the_last_one_left_it(user, attempts):
    user.configure("")
    user.write(".gitignore", "*.txt\n*.pt\nlogs\nown\n")
    for name in FILES:
        user.write(name, "same\n")
    look = "find . -type f -exec cksum {} + | sort | cksum"
    cases = [
        f"{number}) {''.join(f'{verb} {name}; ' for verb, name in steps)}{look}; exit {status};;"
        for number, (steps, status) in enumerate(attempts, 1)
    ]
    id = user.submit("--", "bash", "-c", f"{look}; case $STINT_ATTEMPT in {' '.join(cases)} esac")
    for _ in attempts:
        if user.finish(id)[0]["state"] == "failed":
            user.stint("resume", id)
    assert user.finish(id)[0]["state"] == "completed"
    _, *seen = user.output(id).splitlines()
    assert len(seen) == 2 * len(attempts) and seen[::2] == seen[1::2]
    assert {(user.project / name).read_text() for name in FILES} == {"same\n"}


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("name", [".gitignore", "stint.yaml"])
def test_a_pipe_in_place_of_a_file_is_refused(user, name, in_git):
    user.configure("")
    if in_git:
        user.commit()
    (user.project / name).unlink(missing_ok=True)
    os.mkfifo(user.project / name)
    assert f"{name} is a pipe" in user.stint("run", "--", "true", status=2, timeout=60).stderr
