"""The JSON Schema of stint.yaml, under a real validator."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

ROOT = Path(__file__).parents[2]


@pytest.fixture
def editor(user):
    schema = user.stint("help", "schema").stdout
    Draft7Validator.check_schema(json.loads(schema))
    return Draft7Validator(json.loads(schema))


def faults(editor, text):
    return [fault.message for fault in editor.iter_errors(yaml.safe_load(text))]


def test_init_points_to_the_schema_beside_the_file(user, editor):
    user.stint("init")
    text = (user.project / "stint.yaml").read_text()
    path = re.match(r"# yaml-language-server: \$schema=(\./\S+)\n", text)[1]
    assert json.loads((user.project / path).read_text()) == editor.schema
    assert faults(editor, text) == []


def test_every_setting_is_there_with_its_help(user, editor):
    rows = re.findall(r"^\| `(\w+)`.* \| (.*) \|$", user.stint("help", "settings").stdout, re.M)
    described = editor.schema["definitions"]["settings"]["properties"]
    assert {name: shape["description"] for name, shape in described.items()} == dict(rows)


def test_the_examples_and_the_manual_fit_it(editor):
    texts = [path.read_text() for path in ROOT.glob("examples/*/stint.yaml")]
    for page in ROOT.glob("docs/**/*.md"):
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
        texts += [text for text in blocks if re.search(r"^(tasks|profiles|defaults):", text, re.M)]
    assert len(texts) > 15
    for text in texts:
        assert faults(editor, text) == [], text


def test_it_accepts_the_loose_ways_that_stint_does(user, editor):
    text = """
        x-common: &common {strict: "No", retries: "2", time: 30, x-why: [1]}
        profiles: {empty: , two: {partition: [a, b], backend: null}}
        tasks:
          short: echo
          listed: [sleep, 1]
          long:
            <<: *common
            run: x
            nodes: "{n}"
            nproc_per_node: gpu
            params: {n: [1, 2], empty: }
            without: n=1
            pass_as: {"*": flags, n: none}
            health: true
            container: {image: a, mounts: /data, runtime: podman}
            data: {one: /data, two: {from: /data, wait: false}}
            per_host: {"n[1-2]": {env: {A: 1}}}
    """
    user.configure(text)
    assert len(user.json("tasks")) == 3 and faults(editor, text) == []


@pytest.mark.parametrize(
    "text",
    [
        "task: {}",
        "tasks: {t: {run: x, gpu_per_node: 1}}",
        "profiles: {p: {backend: slrum}}",
        "defaults: {nodes: 0}",
        "defaults: {retries: many}",
        "defaults: {resumable: maybe}",
        "defaults: {time: [1h]}",
        "defaults: {params: {a: {b: 1}}}",
        "defaults: {container: {image: a, mount: b}}",
        "defaults: {data: {a: {files: b}}}",
        "defaults: {per_host: {n1: {gpus: 1}}}",
    ],
)
def test_it_marks_what_stint_refuses(user, editor, text):
    user.configure(text)
    assert "stint.yaml:1" in user.refused("tasks") and faults(editor, text)


@pytest.mark.parametrize(
    "programs, script", [(["makemore.py"], "makemore.py"), (["a.py", "b.py"], "train.py")]
)
def test_init_names_a_projects_only_program(user, programs, script):
    user.write("layers.py", "import torch\n")
    for name in ("setup.py", *programs):
        user.write(name, 'if __name__ == "__main__":\n    pass\n')
    user.stint("init")
    assert f" {script}\n" in (user.project / "stint.yaml").read_text()
