"""Using the runs that have ended: the best one, a shell in its folder, and going on from it."""

REPORT = 'echo "$x" >model; echo "{\\"loss\\": $x}" >>"$STINT_METRICS_FILE"; [ "$x" != 0 ]'
SWEEP = ["x=3,0,1,2", "--minimize=loss", "--", "sh", "-c", REPORT]


def test_best_is_the_first_that_completed_wherever_an_id_goes(user):
    user.configure("")
    user.finish(user.submit(*SWEEP))
    assert user.run("1.best")["id"] == "1.3"
    assert user.stint("path", "1.best").stdout.strip() == user.run("1.3")["dir"]
    user.stint("tag", "1.1", "1.best", "paper")
    assert {run["id"] for run in user.runs(1) if run["tags"] == ["paper"]} == {"1.1", "1.3"}
    user.stint("fetch", "1.best", "--to", user.home / "got")
    assert (user.home / "got/model").read_text() == "1\n"
    user.stint("rerun", "1.best", "--wait")
    assert user.run(2)["params"] == {"x": "1"}


def test_there_is_no_best_without_a_metric_or_a_value(user):
    user.finish(user.submit("x=1,2", "--", "true"))
    user.finish(user.submit("x=0", *SWEEP[1:]))
    assert "has no minimize or maximize" in user.refused("show", "1.best")
    assert "has completed with a value" in user.refused("gc", "2.best")
