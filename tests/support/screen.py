"""A real terminal of a chosen size: a tmux server of the test's own, with one program in it."""

from .waiting import wait_until

PROMPT = "ready>"


class Screen:
    def __init__(self, user, *words, width=100, height=30, env=None):
        self.user = user
        self.mark = 0
        self.socket = user.home / "screen.socket"
        words = words or ["bash", "--norc", "--noprofile"]
        variables = [f"{name}={value}" for name, value in {"PS1": PROMPT, **(env or {})}.items()]
        self.tmux("new-session", "-d", "-x", width, "-y", height, "env", *variables, *words)
        self.wait_for(PROMPT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", status=None)

    def tmux(self, *words, **options):
        prefix = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket]
        return self.user.command(*prefix, *words, **options).stdout

    def type(self, text, *keys):
        self.tmux("send-keys", "-l", "--", text)
        self.press(*keys)

    def press(self, *keys):
        if keys:
            self.tmux("send-keys", *keys)

    def text(self, colours=False):
        """What is shown, with a line that the terminal had to wrap joined again."""
        return self.tmux("capture-pane", "-p", "-J", *["-e"] * colours)

    def lines(self):
        return [line.rstrip() for line in self.text().rstrip().splitlines()]

    def wait_until(self, condition, what):
        """Gives the lines that met the condition."""
        shown = []

        def look():
            shown[:] = self.lines()
            return shown and condition(shown)

        try:
            wait_until(look, what)
        except AssertionError as error:
            raise AssertionError("\n".join([str(error), *shown])) from None
        return shown

    def wait_for(self, *texts):
        return self.wait_until(lambda lines: all(t in "\n".join(lines) for t in texts), texts)

    def run(self, command):
        """Runs a command on a cleared screen, and gives the lines that it has left there."""
        self.mark += 1
        self.type(f"printf '\\033[H\\033[2J'; {command}; echo end-$(({self.mark}))", "Enter")
        lines = self.wait_until(lambda lines: f"end-{self.mark}" in lines, command)
        return lines[: lines.index(f"end-{self.mark}")]
