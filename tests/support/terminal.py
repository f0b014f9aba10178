"""A command on a real terminal, as a person would type at it."""

import fcntl
import os
import pty
import select
import signal
import termios

from .waiting import wait_until


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # nsenter leads the session. Like a login shell it must outlive Ctrl-C, or a HUP follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Terminal:
    def __init__(self, user, *words, env=None, **options):
        self.master, far = pty.openpty()
        os.fchown(far, user.uid or -1, -1)
        self.screen = ""
        self.unread = 0
        self.process = user.start(
            "env",
            "--default-signal=INT",
            *words,
            env={"TERM": "dumb", **(env or {})},
            stdin=far,
            stdout=far,
            stderr=far,
            start_new_session=True,
            preexec_fn=take_terminal,
            **options,
        )
        os.close(far)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.process.kill()
        self.process.wait()

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def _read(self):
        while self.master is not None and select.select([self.master], [], [], 0)[0]:
            try:
                self.screen += os.read(self.master, 65536).decode(errors="replace")
            except OSError:
                break
        return self.screen

    def expect(self, text):
        """Waits for `text` to appear after whatever was expected last."""

        def appeared():
            ended = self.process.poll() is not None
            found = text in self._read()[self.unread :]
            assert found or not ended, f"it ended without {text!r}:\n{self.screen}"
            return found

        try:
            wait_until(appeared, repr(text))
        except AssertionError:
            print(self.screen)
            raise
        self.unread = self.screen.index(text, self.unread) + len(text)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def finish(self):
        """The exit status."""
        wait_until(lambda: (self._read(), self.process.poll())[1] is not None, "it to end")
        return self.process.returncode
