"""Tables on real terminals and in pipes."""

import json
import unicodedata

import pytest
from support.screen import Screen

HOSTILE = "\x1b]0;title\x07\x1b[31m"


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)


@pytest.fixture
def swept(user):
    line = json.dumps({"loss": 0.000123456, **{f"metric_{i}": 123456.5 for i in range(5)}})
    script = f"echo '{line}' >>$STINT_METRICS_FILE; exit {{code}}"
    texts = f"text={'模型' * 30},{'long' * 30}"
    user.finish(user.submit(texts, "code=0,3", "--", "sh", "-c", script))
    return user


@pytest.mark.parametrize("columns", [30, 60, 80, 200])
def test_tables_fit_the_terminal_and_never_cut_a_number(swept, columns):
    with Screen(swept, width=columns) as screen:
        runs = screen.run("stint ls 1")
        others = screen.run("stint ls; stint ls 1 --mean-over code")
    assert max(map(width, runs + others)) <= columns
    assert [line.split()[:2] for line in runs[1:3]] == [["1.1", "completed"], ["1.2", "failed"]]
    assert ("0.000123456" in runs[1]) == (columns >= 60)
    assert not any(word.endswith("..") and word[0].isdigit() for word in " ".join(runs).split())
    assert runs[-1].startswith("(no room for ") == (columns < 200)
    if columns >= 60:
        starts = {width(line[: line.index("0.000123456")]) for line in runs[1:5]}
        assert starts == {runs[0].index("loss")}


def test_colour_is_for_terminals_that_want_it(swept):
    with Screen(swept) as screen:
        screen.run("stint ls 1")
        assert "\x1b[31mfailed" in screen.text(colours=True)
        for command in ("NO_COLOR=1 stint ls 1", "TERM=dumb stint ls 1", "stint ls 1 | cat"):
            assert "failed" in screen.run(command)[2]
            assert "\x1b" not in screen.text(colours=True)


def test_a_pipe_gets_everything_uncut(swept):
    text = swept.stint("ls", 1, env={"COLUMNS": "40"}).stdout
    assert "long" * 30 in text and "metric_4" in text and "no room" not in text


def test_control_characters_stay_text(user):
    user.write("line", json.dumps({HOSTILE: HOSTILE}) + "\n")
    script = 'cat line >>"$STINT_METRICS_FILE"; echo "$0"; exit 1'
    user.finish(user.submit(f"text=a,{HOSTILE}", "--", "sh", "-c", script, "{text}"))
    for words in (["ls"], ["ls", 1], ["ls", 1, "--watch"], ["show", 1], ["show", "1.2"]):
        text = user.stint(*words).stdout
        assert "\\x1b]0;title" in text and "\x1b" not in text and "\x07" not in text
    with Screen(user, width=400) as screen:
        assert "\\x1b]0;title" in screen.run("stint ls 1 --csv")[0]
