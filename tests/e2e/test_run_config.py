"""The configuration that a program resolved, and patterns that are given after the run."""

import json

from support.waiting import wait_until

HOLD = "echo up; until [ -e ~/go ]; do sleep 0.05; done"
TOKEN = "hf_" + "aB" * 15


def test_a_saved_configuration_is_shown_and_compared(user):
    user.configure("")
    user.write("configs/config.yaml", "unused: 1\n")
    script = r"""
        mkdir -p out/.hydra logs/version_0
        printf 'model: {width: %s, dims: [1, 2], blocks: [{act: relu}]}\nckpt:\n' $((n * 64)) \
            >out/.hydra/config.yaml
        printf 'size: !!python/tuple [3, 4]\n' >logs/version_0/hparams.yaml
        echo 'lr0: 1.0e-05' >args.yaml
    """
    user.stint("run", "n=1,2", "--", "bash", "-c", script)
    assert user.runs(1)[1]["config"] == {
        "model.width": "128",
        "model.dims": "[1,2]",
        "model.blocks.0.act": "relu",
        "ckpt": "null",
        "size": "[3,4]",
        "lr0": "1.0e-05",
    }
    assert "model.width=64" in user.stint("show", "1.1").stdout
    assert user.stint("diff", "1.1", "1.2").stdout.splitlines() == [
        "params.n: 1 -> 2",
        "config.model.width: 64 -> 128",
    ]
    user.stint("gc", 1)
    assert user.runs(1)[0]["config"]["model.width"] == "64"


def test_the_configuration_is_known_while_the_run_goes_on(user):
    user.configure("")
    user.submit("--", "bash", "-c", f"echo 'a: 1' >args.yaml; {HOLD}; echo 'a: 2' >args.yaml")
    wait_until(lambda: user.run(1)["config"] == {"a": "1"}, "the file to be found")
    user.write(user.home / "go", "")
    assert user.finish(1)[0]["config"] == {"a": "2"}


def test_secrets_in_a_configuration_are_masked_in_every_view(user):
    secret = {
        "wandb": {"api_key": "swordfish"},
        "uri": "postgresql://me:swordfish@db/x",
        "auth": TOKEN,
        "hub": [{"token": "swordfish"}],
        "passwords": 3,
        "eos_token": "</s>",
    }
    user.write(user.home / "args.yaml", json.dumps(secret))
    user.configure("")
    user.stint("run", "--", "sh", "-c", "cp ~/args.yaml .")
    for view in (["show"], ["ls", 1, "--json"], ["ls", 1, "--csv"], ["report", "-o", "-"]):
        shown = user.stint(*view).stdout
        assert "swordfish" not in shown and TOKEN not in shown, view
    config = user.run(1)["config"]
    assert (config["uri"], config["eos_token"]) == ("postgresql://me:***@db/x", "</s>")


def test_a_bad_configuration_is_named_and_the_rest_is_read(user):
    script = """
        mkdir a b; echo 'x: [1' >a/config.yaml; seq -f 'k%g: 1' 200000 >b/config.yaml
        echo 'y: 2' >args.yaml
    """
    user.configure("")
    user.stint("run", "--", "sh", "-c", script)
    told = user.stint("ls", 1).stderr
    assert "a/config.yaml:2:1" in told and "b/config.yaml is not read" in told
    assert user.run(1)["config"] == {"y": "2"}


def test_a_pattern_that_was_forgotten_or_wrong_can_be_given_afterwards(user):
    script = 'for s in 1 2 3; do echo "step $s, loss $((n * s % 4)), acc 9"; done'
    user.configure("")
    user.stint("run", "n=1,3", "--metrics", r"loss=acc (\d+)", "--", "bash", "-c", script)
    assert user.runs(1)[0]["metrics"] == {"loss": 9}
    later = ["--metrics", r"loss=loss (\d{1,3}),", "--metrics", r"step=step (\d+)"]
    rows = user.json("ls", 1, *later, "--sort", "loss")
    assert [(row["id"], row["metrics"]) for row in rows] == [
        ("1.2", {"loss": 1, "step": 3}),
        ("1.1", {"loss": 3, "step": 3}),
    ]
    assert user.json("ls", *later, "--sort", "max:loss")[0]["metrics"]["max:loss"] == 3
    assert user.json("report", 1, *later)["runs"][1]["curves"]["loss"]["y"] == [3, 2, 1]
    assert "has matched no line" in user.stint("ls", 1, "--metrics", r"x=y(\d)").stderr
    assert "bad pattern for metric 'x'" in user.refused("ls", 1, "--metrics", "x=(")
    assert "expected NAME=PATTERN" in user.refused("report", "--metrics", "loss")
    assert user.runs(1)[0]["metrics"] == {"loss": 9}
