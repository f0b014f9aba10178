"""`teardown`, and what it and a `run` string get from `setup`."""

from support.counting import assert_ended

NOTE = "--teardown=echo $STINT_ATTEMPT ${STINT_EXIT_CODE-none} >>~/torn"


def torn(user):
    return (user.home / "torn").read_text().splitlines()


def test_it_follows_every_attempt_on_every_node(anywhere):
    script = """
        [ $STINT_ATTEMPT = 2 ] && exit
        touch ~/$RANK; until [ -e ~/0 -a -e ~/1 ]; do sleep 0.1; done; exit 3
    """
    teardown = "--teardown=echo $STINT_ATTEMPT $STINT_EXIT_CODE >>~/torn"
    id = anywhere.submit("-N2", "--retries=1", teardown, "--", "sh", "-c", script)
    assert_ended(anywhere, id, "completed", "exit", "exit")
    assert [line[0] for line in torn(anywhere)] == list("1122") and "1 3" in torn(anywhere)
    assert torn(anywhere)[2:] == ["2 0", "2 0"]


def test_it_follows_a_cancel(anywhere):
    id = anywhere.submit("--teardown=sleep 0.3", NOTE, "--", "sh", "-c", "echo up; exec sleep 900")
    anywhere.await_log(id, "up\n")
    anywhere.command(*(["scancel", 1] if anywhere.cluster else ["stint", "cancel", id]))
    assert_ended(anywhere, id, "cancelled", "cancelled")
    assert torn(anywhere) == ["1 143"]


def test_it_follows_a_time_limit_a_failed_setup_and_a_task_at_the_terminal(user):
    user.stint("run", "--time=1s", "--warn=0", NOTE, "--", "sleep", 900, status=124)
    unset = '--teardown=echo "$work/" >>~/torn'
    user.stint("run", "--setup=false", "--setup=work=x", NOTE, unset, "--", "true", status=1)
    user.configure("tasks: {clean: {run: exit 4, snapshot: false, profile: local}}")
    user.stint("run", "clean", NOTE, status=4)
    assert torn(user) == ["1 143", "1 none", "1 4"]


def test_its_trouble_is_told_and_changes_no_state(user):
    id = user.submit("--teardown=echo one; (exit 7)", "--teardown=echo two", "--", "true")
    assert "teardown exited 7" in assert_ended(user, id, "completed", "exit")["reason"]
    assert "one\ntwo\n" in user.logs(id)
    id = user.submit("--teardown=sleep 900", "--teardown-time=1s", "--", "true")
    assert "teardown was killed" in assert_ended(user, id, "completed", "exit")["reason"]


def test_it_can_stop_what_setup_started(user):
    setup = "--setup=sleep 900 & server=$!"
    id = user.submit(setup, "--teardown=kill $server && echo stopped", "--", "true")
    assert_ended(user, id, "completed", "exit")
    assert "stopped" in user.logs(id) and "left running" not in user.logs(id)


def test_a_run_string_sees_what_setup_did_not_export(user):
    user.write("config.sh", "lr='a \"b\"\n$c'; flags=(-x 'y z'); export SHARED=1; RANK=9\nset -u\n")
    user.configure(
        """
        tasks:
          t:
            setup: source config.sh
            nproc_per_node: 1
            run: |
              printf '<%s>' "$lr" "${flags[@]}" $SHARED
              env | grep -c '^lr=\\|^STINT_SETUP' || true
              false
              echo end
        """
    )
    assert user.stint("run", "t", status=1).stdout == '<a "b"\n$c><-x><y z><1>0\n'
    assert "line 3 (false)" in user.run(1)["reason"]
