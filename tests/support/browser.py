"""Headless Chromium, the page in it, and a `stint ui` to serve that."""

import contextlib
import http.client
import json
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .tools import unavailable
from .waiting import wait_until

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>"
INK = """
    const canvas = document.querySelector(arguments[0]);
    if (!canvas?.width) return 0;
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    let count = 0;
    for (let i = 0; i < pixels.length; i += 4) {
        const [red, green, blue, alpha] = [pixels[i], pixels[i + 1], pixels[i + 2], pixels[i + 3]];
        count += alpha > 90 && Math.max(red, green, blue) - Math.min(red, green, blue) > 60;
    }
    return count;
"""


def chromium():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        unavailable("chromium and chromedriver are needed")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage window-size=1440,1200"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(programs[1]), options=options)


class Page:
    """The page changes by itself, so whatever acts on it waits for its target."""

    def __init__(self, driver):
        self.driver = driver

    def visit(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)

    def open_report(self, user, *words):
        path = user.project / user.stint("report", *words).stdout.rstrip("\n")
        self.visit(path.as_uri())
        return path

    def leave(self):
        """Gives the errors of its script. A server that was stopped is not among them."""
        self.driver.get("about:blank")
        return [entry for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def rows(self, section="runs"):
        script = """return [...document.querySelectorAll(arguments[0])]
            .map((row) => [...row.cells].map((cell) => cell.textContent))"""
        lines = self.driver.execute_script(script, f"#{section} tr")
        return [dict(zip(lines[0], row)) for row in lines[1:] if row]

    def column(self, title):
        return [row.get(title) for row in self.rows()]

    def expect(self, read, is_right):
        seen = []
        with contextlib.suppress(AssertionError):
            wait_until(lambda: seen.append(read()) or is_right(seen[-1]), "the page", 60)
        assert is_right(seen[-1]), f"{seen[-1]!r} in a page with {self.text('body > div')}"
        return seen[-1]

    def expect_column(self, title, *cells):
        self.expect(lambda: self.column(title), lambda seen: seen == list(cells))

    def expect_text(self, selector, *parts):
        return self.expect(lambda: self.text(selector), lambda all: all_in(parts, all))

    def expect_none(self, selector):
        self.expect(lambda: self.texts(selector), lambda seen: not seen)

    def expect_ink(self, chart, least=100):
        """The coloured pixels of the chart with this label."""
        selector = f"[aria-label='{chart}'] canvas"
        return self.expect(lambda: self.driver.execute_script(INK, selector), least.__lt__)

    def find(self, selector, by=By.CSS_SELECTOR):
        return self.expect(lambda: self.driver.find_elements(by, selector), bool)[-1]

    def click(self, text):
        def attempt():
            with contextlib.suppress(WebDriverException):
                return self.find(f"//*[self::button or self::td][.='{text}']", By.XPATH).click()
            return f"cannot click {text}"

        self.expect(attempt, lambda failure: not failure)

    def type(self, name, text):
        self.find(f"[name={name}]").send_keys("\ue009a\ue000\ue003", text)

    def choose(self, name, value):
        option = f"//select[@name='{name}']/option[@value='{value}' or .='{value}']"
        self.find(option, By.XPATH).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def point_at(self, selector, right=0, down=0):
        """From the element's middle."""
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return ActionChains(self.driver, 0).move_to_element_with_offset(element, right, down)

    def drag(self, selector, start, by):
        self.point_at(selector, *start).click_and_hold().move_by_offset(*by).release().perform()


def all_in(parts, text):
    return all(part in text for part in parts)


class Server(contextlib.AbstractContextManager):
    def __init__(self, user, *words):
        self.process = user.start("stint", "ui", *words)
        self.is_remote = bool(user.cluster)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()
        self.port, self.path = urlsplit(self.address).port, urlsplit(self.address).path

    def __exit__(self, *_):
        # On a test host it is the child of nsenter, which passes no signal on.
        pid = self.process.pid
        child = self.is_remote and Path(f"/proc/{pid}/task/{pid}/children").read_text()
        os.kill(int(child or pid), signal.SIGTERM)
        said = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, said

    def request(self, path, body=None, **headers):
        """Its status and text. With a body it is a POST."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as line:
            line.request("GET" if body is None else "POST", path, body, headers)
            response = line.getresponse()
            return response.status, response.read().decode()

    def ask(self, what, **more):
        question = json.dumps([[{"what": what, **more}, ""]])
        news = wait_until(lambda: json.loads(self.request(f"{self.path}watch", question)[1]), what)
        return news[0][2]
