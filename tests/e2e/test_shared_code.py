"""share_code: live runs have one copy of each file between them, and none changes another's."""

import os
from pathlib import Path

import pytest
from support import fuse
from support.containers import RUNTIMES
from support.tools import unavailable
from support.user import PYTHON

FILES = [f"pkg/{folder}/m{number}.py" for folder in "ab" for number in range(20)]
# Run 1 does its deed while run 2 is live, and run 2 then looks.
PAIR = """
    await() { until [ -e "$MEET/$1" ]; do ls "$MEET" >/dev/null; sleep 0.02; done; }
    touch "$MEET/up$n"; await up1; await up2
    if [ $n = 1 ]; then sh deed.sh; touch "$MEET/done"; await seen
    else await done; sh look.sh; touch "$MEET/seen"; fi
"""


def make_project(user, settings=""):
    user.configure(f"defaults: {{share_code: true, {settings}}}")
    for name in [*FILES, "config.txt"]:
        user.write(name, f"# {name}\n")
    user.write("pair.sh", PAIR)


def run_pair(user, deed, look, *flags):
    user.write("deed.sh", deed)
    user.write("look.sh", look)
    meet = user.write(user.home / "meet/here", "").parent
    id = user.submit(*flags, "-e", f"MEET={meet}", "n=1,2", "--", "sh", "pair.sh", "{n}")
    runs = user.finish(id)
    assert [run["state"] for run in runs] == ["completed"] * 2, user.logs(runs[0]["id"])
    return runs


def left_in(run):
    folder = Path(run["dir"])
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def common_folders(user):
    found = user.store.glob("runs/*/records/[!0-9]*")
    return [path for path in found if path.is_dir() and path.name != "taken"]


def notices(run):
    return "\n".join(line for attempt in run["attempts"] for line in attempt["notices"] or [])


def test_live_runs_have_the_same_files_and_their_own_outputs(anywhere):
    user = anywhere
    make_project(user)
    user.write("tool", "#!/bin/sh\necho tool\n", executable=True)
    work = f"""
        ./tool; stat -c %i pkg/*/*.py; echo $n >pkg/a/result
        {PYTHON} -c 'import os, pkg.a.m1 as m; print(os.path.realpath(m.__file__), m.__cached__)'
        ls pkg/a/__pycache__ | wc -l
    """
    runs = run_pair(user, work, work)
    first, second = (user.output(run["id"]).splitlines() for run in runs)
    assert first[:-2] == second[:-2] and len(set(first[:-2])) == 1 + len(FILES)
    for number, (run, lines) in enumerate(zip(runs, (first, second)), 1):
        assert lines[-2].count(f"{run['dir']}/pkg/a/") == 2 and lines[-1] == "1"
        assert (left_in(run), notices(run)) == (["pkg/a/result"], "")
        assert Path(run["dir"], "pkg/a/result").read_text() == f"{number}\n"
    assert common_folders(user) == []


ACCIDENTS = """
    echo x >pkg/a/m0.py; echo x >>pkg/a/m1.py; truncate -s 0 pkg/a/m2.py; cp deed.sh pkg/a/m3.py
    sed -i s/pkg/edited/ pkg/a/m4.py; rm -f pkg/a/m5.py; mv pkg/a/m6.py moved; touch pkg/a/m7.py
    echo mine >new; mv -f new pkg/a/m8.py; ln -s pkg/a/m9.py best; chmod +x pkg/b/m0.py
"""


def test_no_slip_of_one_run_reaches_the_code_of_another(anywhere):
    """Locally the tests run as root."""
    user = anywhere
    make_project(user)
    first, second = run_pair(user, ACCIDENTS, f"cat {' '.join(FILES)}")
    assert user.output(second["id"]) == "".join(f"# {name}\n" for name in FILES)
    assert user.logs(first["id"]).count("Permission denied") == 4
    assert left_in(first) == ["best", "moved", "pkg/a/m4.py", "pkg/a/m8.py", "pkg/a/m9.py"]
    assert Path(first["dir"], "best").read_text() == "# pkg/a/m9.py\n"
    assert (left_in(second), notices(second)) == ([], "")


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_nor_does_it_in_a_container(user, provide, runtime):
    box = provide(user, runtime)
    make_project(user, f"container: {{image: '{box.image}', runtime: {runtime}}}")
    script = "stat -c %h config.txt; (echo x >config.txt) 2>&1; cat config.txt; echo >pkg/new"
    lines = user.stint("run", "--", "sh", "-c", script).stdout.splitlines()
    assert lines[0] == "2" and "Permission denied" in lines[1] and lines[2] == "# config.txt"
    assert left_in(user.run(1)) == ["pkg/new"]


def test_a_root_that_may_not_shrink_its_bounding_set_is_held_too(user):
    if os.geteuid() != 0:
        unavailable("only root has the right that is given up")
    make_project(user)
    write = ["stint", "run", "--", "sh", "-c", "echo x >config.txt"]
    result = user.command("setpriv", "--bounding-set=-setpcap", *write, status=2)
    assert "Permission denied" in result.stderr


def test_where_the_server_lets_root_write_each_run_has_a_copy_and_says_why(user, folder):
    if os.geteuid() != 0:
        unavailable("mounting the file system needs root")
    (folder / "server").mkdir()
    program = fuse.build("bad_disk", folder)
    with fuse.mounted(program, folder / "server", folder / "client", folder) as runs_dir:
        make_project(user, f"runs_dir: {runs_dir}")
        first, second = run_pair(user, "echo x >config.txt", "cat config.txt")
        assert user.output(second["id"]) == "# config.txt\n" and left_in(first) == ["config.txt"]
        assert "lets this user write to read-only files" in notices(second)


@pytest.mark.parametrize(
    "write", ["echo x >>config.txt", f"""{PYTHON} -c 'print("x", file=open("config.txt", "a"))'"""]
)
def test_a_refused_write_names_the_setting_and_resume_takes_it(user, write):
    make_project(user)
    look = "cat config.txt; stat -c %h pair.sh"
    user.write("train.sh", f"set -e; rm -f pkg/a/m0.py; {write}; {look}")
    failed = user.stint("run", "--", "bash", "./train.sh", status=1)
    assert "add 'writable: [config.txt]'" in failed.stderr and "[train.sh]" not in failed.stderr
    user.stint("resume", 1, "--writable", "config.txt")
    (run,) = user.finish(1)
    assert user.output("1.1").endswith("# config.txt\nx\n2\n")
    assert left_in(run) == ["config.txt"]


def test_writable_files_are_each_runs_own(user):
    make_project(user, "writable: [config.txt, a/]")
    look = "cat config.txt pkg/a/m0.py; stat -c %h pkg/a/m1.py pkg/b/m1.py"
    first, second = run_pair(user, "echo x | tee config.txt >pkg/a/m0.py", look)
    assert user.output(second["id"]) == "# config.txt\n# pkg/a/m0.py\n1\n3\n"
    assert (left_in(first), left_in(second)) == (["config.txt", "pkg/a/m0.py"], [])


def test_a_forced_write_is_told_to_all_and_reaches_no_later_run(user):
    make_project(user)
    user.write(
        "each.sh",
        """
        await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }
        touch "$HOME/up$1"
        case $1 in
        1) await up3;;
        2) await up1; chmod u+w config.txt; echo forced >config.txt;;
        esac
        cat config.txt
        """,
    )
    runs = user.finish(user.submit("--max-parallel", 2, "n=1..3", "--", "sh", "each.sh", "{n}"))
    assert [user.output(run["id"]) for run in runs] == ["forced\n", "forced\n", "# config.txt\n"]
    assert ["config.txt was made writable" in notices(run) for run in runs] == [True, True, False]


def test_a_run_continues_in_the_folder_as_it_left_it(anywhere):
    user = anywhere
    make_project(user, "resumable: true")
    script = """
        [ -e pkg/state ] || { rm -f config.txt; echo saved >pkg/state; exit 75; }
        cat pkg/state pkg/a/m0.py; stat -c %h pkg/a/m0.py; [ ! -e config.txt ]
    """
    (run,) = user.finish(user.submit("--", "sh", "-c", script))
    assert (run["state"], len(run["attempts"]), left_in(run)) == ("completed", 2, ["pkg/state"])
    assert user.output("1.1") == "saved\n# pkg/a/m0.py\n2\n"


def test_a_shared_file_that_a_power_cut_emptied_is_not_passed_on(user):
    make_project(user)
    user.write(
        "each.sh",
        """
        case $1 in
        1) until [ -e "$HOME/read" ]; do sleep 0.02; done;;
        2) touch -r config.txt time; chmod u+w config.txt; : >config.txt; chmod u-w config.txt
           touch -r time config.txt;;
        3) cat config.txt; touch "$HOME/read";;
        esac
        """,
    )
    user.finish(user.submit("--max-parallel", 2, "n=1..3", "--", "sh", "each.sh", "{n}"))
    assert user.output("1.3") == "# config.txt\n"


def test_a_dependant_reads_the_code_and_gc_frees_it_with_the_last_run(user):
    make_project(user)
    user.configure(
        """
        tasks:
          first: {run: "true"}
          second: {needs: first, run: [sh, -c, 'cat "$0/config.txt"; false', "{first.dir}"]}
          other: {needs: second, run: "true"}
        """
    )
    user.finish(user.submit("other", "--share-code"))
    assert user.output("1.2") == "# config.txt\n" and len(common_folders(user)) == 1
    user.stint("cancel", 1, status=None)
    user.stint("gc", "1.1")
    assert common_folders(user) == []
