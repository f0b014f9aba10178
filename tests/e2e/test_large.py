"""What is done another way once there is much of it."""


import pytest
from support.histories import multiply_runs
from support.terminal import Terminal


def test_a_host_lays_out_a_long_listing_as_it_would_there(me, box):
    multiply_runs(box, 1200, failing=10)
    for form in ([], ["--csv"], ["--sort=-loss", "--state=failed,completed"]):
        there = box.stint("ls", 1, *form).stdout.split()
        here = me.stint("ls", "box:1", *form).stdout.replace("box:", "").split()
        assert here == there and len(here) > 1200
    assert [run["id"] for run in me.json("ls", "box:1")] == [f"box:1.{n}" for n in range(1, 1201)]


def test_thousands_of_new_files_reach_the_run_whole(user):
    user.configure("")
    for number in range(2500):
        user.write(f"src/{number % 50}/{number}.txt", f"{number}\n")
    total = "cat src/*/*.txt | awk '{ n += $1 } END { print NR, n }'"
    assert user.stint("run", "--", "sh", "-c", total).stdout == f"2500 {2499 * 1250}\n"


@pytest.mark.static
def test_slow_work_shows_its_progress_on_a_terminal_only(user):
    multiply_runs(user, 40)
    user.stint("ls", 1)
    slow = "strace -f -o /dev/null -e inject=openat:delay_exit=20000 -e trace=openat stint"
    with Terminal(
        user, "sh", "-c", f"{slow} logs 1 >/dev/null; echo over", env={"TERM": "xterm"}
    ) as terminal:
        terminal.expect("reading logs: ")
        terminal.expect(" of 40")
        terminal.expect("over")
    assert "reading logs" not in user.command("sh", "-c", f"{slow} logs 1").stderr
