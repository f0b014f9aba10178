"""Metrics from any table or JSON lines with a step, and from no other."""

import json
import random

import pytest
from support.metric_files import HOLD, curves_of, left_by_a_run, start, stock
from support.waiting import wait_until


def json_lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def test_a_log_is_read_whatever_its_name_and_format(user):
    files = {
        "runs/detect/train/results.csv": "   epoch,  metrics/mAP50(B)\n   1,  0.5\n   2,  0.25\n",
        "output/20250101-120000-net/summary.csv": "epoch,eval_top1\r\n1,0.5\r\n2,0.25\r\n",
        "anything.tsv": "Iteration\tenergy\n1\t0.5\n2\t0.25\n",
        "out/log.txt": json_lines({"test_acc1": 0.5, "epoch": 1}, {"test_acc1": 0.25, "epoch": 2}),
        "a.jsonl": json_lines(
            {"epochs": 90, "seed": 1},
            {"Step": 1, "val": {"f1": 0.5}, "at": "noon"},
            {"Step": 2, "val": {"f1": 0.25}},
        ),
        "train.log": 'Starting\n{"iter": 1, "ppl": 0.5}\nSaved\n{"iter": 2, "ppl": 0.25}\n',
    }
    run = left_by_a_run(user, files)
    names = ["metrics/mAP50(B)", "eval_top1", "energy", "test_acc1", "val/f1", "ppl"]
    curves = {name: (curve["x"], curve["y"]) for name, curve in run["curves"].items()}
    assert curves == dict.fromkeys(names, ([1, 2], [0.5, 0.25]))
    assert run["metric_notes"] == []


def test_predictions_and_datasets_are_not_metrics(user):
    def table(heading, row):
        return heading + "".join(f"\n{row.format(n=n, epoch=n // 10)}" for n in range(30))

    files = {
        "val_outputs.csv": table("epoch,id,label,pred", "{epoch},{n},1,0"),
        "hardest.csv": table("epoch,image,loss", "{epoch},{n}.png,0.5"),
        "predictions.csv": table("step,price", "{n},9.5"),
        "data/walk.csv": table("step,x", "{n},0.5"),
        "payments.csv": table("step,amount,account", "{epoch},12,{n}"),
        "classes.csv": table("class,accuracy", "{n},0.5"),
        "talk.jsonl": json_lines(*({"step": n, "prompt": "Hi", "tokens": 3} for n in range(9))),
        "log.json": json.dumps({"step": 5, "lr": 0.1}, indent=2),
        "train_args.json": json.dumps({"epoch": 90, "lr": 0.1}),
        "train.log": "epoch 1, loss 0.5\nstep, by, step\n",
        "noise.csv": random.Random(0).randbytes(100000),
        "wide.jsonl": "[" * 3000000,
    }
    run = left_by_a_run(user, files)
    assert (run["metrics"], run["metric_notes"]) == ({}, [])


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": "step,loss\n1,1\n2,2\n", "val.csv": "step,loss\n1,3\n"},
        {"log.csv": "step,split,loss\n1,train,1\n1,val,3\n2,train,2\n"},
        {"log.csv": "step,name,value\n1,train/loss,1\n1,val/loss,3\n2,train/loss,2\n"},
        {
            "log.jsonl": json_lines(
                {"mode": "train", "step": 1, "loss": 1},
                {"mode": "val", "step": 1, "loss": 3},
                {"mode": "train", "step": 2, "loss": 2},
            )
        },
    ],
    ids=["files", "column", "long form", "member"],
)
def test_training_and_validation_never_make_one_curve(user, files):
    assert set(left_by_a_run(user, files)["metrics"]) == {"train/loss", "val/loss", "step"}
    assert curves_of(user, 1) == {"train/loss": [1, 2], "val/loss": [3]}


def test_bad_lines_of_a_log_are_named_and_the_rest_is_read(user):
    files = {
        "log.csv": "step,a\n1,1\n2\n3,3\n",
        "log.jsonl": '{"step": 1, "b": 1}\n{"step": 2, "b\n{"step": 3, "b": 3}\n',
    }
    left_by_a_run(user, files)
    assert curves_of(user, 1) == {"a": [1, 3], "b": [1, 3]}
    told = user.stint("ls", 1).stderr
    assert "log.csv has 1 bad line" in told and "log.jsonl has 1 bad line" in told


def test_a_log_is_read_while_it_grows_and_across_attempts(user):
    user.write("results.csv", "epoch,loss\n0,99\n")
    start(user, f"echo $STINT_ATTEMPT,5 >>results.csv; {HOLD}; [ $STINT_ATTEMPT = 2 ] || exit 75")
    wait_until(lambda: user.run(1)["metrics"] == {"epoch": 1, "loss": 5}, "the first row")
    user.write(user.home / "go", "")
    user.finish(1)
    curve = user.json("report")["runs"][0]["curves"]["loss"]
    assert (curve["x"], curve["attempts"]) == ([1, 2], [[1, 0], [2, 1]])


def test_a_log_is_found_among_thousands_of_other_tables(user):
    script = "mkdir out; cd out; seq -f 'sample-%g.csv' 3000 | xargs touch; "
    user.configure("")
    user.stint("run", "--", "sh", "-c", script + stock(user, "a", {"log.csv": "step,loss\n1,2\n"}))
    assert user.run(1)["metrics"] == {"step": 1, "loss": 2}
