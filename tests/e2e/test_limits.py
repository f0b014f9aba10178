"""Input past the stated limits is refused clearly, by a process with little memory and CPU time."""

import pytest

pytestmark = pytest.mark.static

CAPPED = ["prlimit", f"--as={600 << 20}", "--cpu=20", "stint", "submit"]
ALIASES = "x-0: &0 [a]\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n},' * 9}]\n" for n in range(20))
FILES = {
    "larger than 16 MB": lambda: "#" * (17 << 20),
    "nested more than 32 deep": lambda: "x-a: " + "[" * (8 << 20),
    "with aliases expanded": lambda: ALIASES,
    "more than 1000000": lambda: "x-a: [" + "a," * (7 << 20) + "]",
    "is not a host list": lambda: "defaults: {per_host: {'a[1-99999][1-99999]': {}}}",
    "more than 1000000 runs": lambda: "defaults: {params: {a: 1..99999999999, b: 1..99999999999}}",
    "10000000": lambda: "defaults: {data: {d: {from: ., files: '{1..99999}{1..99999}'}}}",
    "pattern": lambda: "defaults: {metrics: {m: '((((a{255}){255}){255}){255})'}}",
}


@pytest.mark.parametrize("complaint", FILES)
def test_a_file_past_a_limit_is_refused(user, complaint):
    user.configure(FILES[complaint]().encode())
    assert complaint in user.command(*CAPPED, "--", "true", status=2).stderr


def test_endless_input_is_refused(user):
    assert "larger than the 4 MB" in user.command(*CAPPED, "/dev/zero", status=2).stderr
    said = user.command(
        *CAPPED[:1], f"--as={2 << 30}", *CAPPED[2:], "--commands=/dev/zero", status=2
    )
    assert "larger than 512 MB" in said.stderr


def test_a_file_with_many_keys_is_read_quickly(user):
    names = "".join(f"    V{number}: x\n" for number in range(200000))
    user.configure(f"defaults:\n  env:\n{names}    V7: again\n".encode())
    assert "V7" in user.command(*CAPPED, "--", "true", status=2).stderr
