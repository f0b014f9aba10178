"""Fixtures: `user` on this machine, `on_cluster` on a real Slurm of its own, `anywhere` on both."""

import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import cluster, guest, over_ssh
from support.cluster import with_cluster
from support.containers import Runtime
from support.gridengine import GridEngine
from support.lab import Lab
from support.platforms import settle_in
from support.tools import unavailable
from support.user import User

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--stint", default=ROOT / "build/stint", help="the binary under test")
    parser.addoption("--client", help="a client's binary, for the laptop of the tests over SSH")
    parser.addoption("--long", action="store_true", help="the long chaos run and outages")


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    places = {"guest": guest.INSIDE, "aarch64": "STINT_TEST_ARM" in os.environ}
    places["sites"] = "STINT_TEST_SITES" in os.environ and not guest.INSIDE
    places["runs_here" if config.getoption("--client") else "client"] = False
    for site, is_here in places.items():
        if not is_here:
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(site)])
            items[:] = [item for item in items if not item.get_closest_marker(site)]
    for item in items:
        if {"on_cluster", "start_cluster"} & set(item.fixturenames):
            item.add_marker(pytest.mark.cluster)
        if "network" in item.fixturenames:
            item.add_marker(pytest.mark.ssh)
    yield
    # Each worker starts with the next two tests, so the slowest go first and never side by side.
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    for place, item in enumerate([item for item in items if item.get_closest_marker("slowest")]):
        items.remove(item)
        items.insert(2 * place, item)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A worker dies of sending a report that has stray bytes in it."""
    report = (yield).get_result()
    text = str(report.longrepr) if report.failed else ""
    if (plain := text.encode(errors="backslashreplace").decode()) != text:
        report.longrepr = plain


@contextlib.contextmanager
def public_folder():
    """Unlike pytest's own, one that the cluster's ordinary user can enter."""
    folder = Path(tempfile.mkdtemp(prefix="stint-test-"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        if not os.environ.get("STINT_TEST_KEEP"):
            shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def binary(request):
    with public_folder() as folder:
        yield Path(shutil.copy(request.config.getoption("--stint"), folder / "stint"))


@pytest.fixture
def folder():
    with public_folder() as made:
        yield made


@pytest.fixture
def user(folder, binary):
    made = User(folder, binary)
    yield made
    reports = made.sanitizer_reports()
    # Stopped first, or a queue would start the next run as each one dies.
    made.signal_all(signal.SIGSTOP)
    made.signal_all(signal.SIGKILL)
    assert not reports, reports[0]


@pytest.fixture
def start_cluster(folder, binary):
    """Called with Cluster's arguments, it gives that cluster's ordinary user."""
    if reason := cluster.why_unavailable():
        unavailable(reason)
    users = []
    with contextlib.ExitStack() as stack:

        def start(**options):
            started = stack.enter_context(cluster.Cluster(folder / "cluster", **options))
            users.append(User(folder, binary, started, cluster.UID))
            return users[-1]

        yield start
        reports = [report for made in users for report in made.sanitizer_reports()]
    assert not reports, reports[0]


@pytest.fixture(scope="session")
def lasting_cluster():
    with public_folder() as made, cluster.Cluster(made / "cluster") as started:
        yield started


@pytest.fixture
def on_cluster(start_cluster, folder, binary, request):
    """A cluster costs the guest much, so there the tests that need no special one share it."""
    if not guest.INSIDE:
        yield start_cluster()
        return
    shared = request.getfixturevalue("lasting_cluster")
    yield User(folder, binary, shared, cluster.UID)
    shared.empty_queue()


@pytest.fixture(params=["local", with_cluster("slurm")])
def anywhere(request):
    return request.getfixturevalue("user" if request.param == "local" else "on_cluster")


OTHER_PLATFORMS = [
    pytest.param(name, marks=pytest.mark.hosts) for name in ("gridengine", "machines")
]


@pytest.fixture(scope="module", params=["local", with_cluster("slurm"), *OTHER_PLATFORMS])
def platform(request):
    """Its name, and a cluster that the tests share."""
    if request.param == "local":
        yield "local", None
        return
    if reason := cluster.why_unavailable():
        unavailable(reason)
    kind = {"slurm": cluster.Cluster, "gridengine": GridEngine, "machines": Lab}[request.param]
    with public_folder() as made, kind(made / "cluster") as started:
        yield request.param, started


@pytest.fixture
def site(platform, folder, binary, request):
    """A user of each platform, for the conformance suite. support/here.py has a real site's."""
    name, shared = platform
    if shared:
        settings = "machines: [n1, n2, n3]" if name == "machines" else ""
        yield settle_in(User(folder, binary, shared, cluster.UID), name, settings)
        shared.empty_queue()
    else:
        made = request.getfixturevalue("user")
        made.env["CUDA_VISIBLE_DEVICES"] = "0,1"
        yield settle_in(made, name)


@pytest.fixture
def provide(folder):
    """Called with a user and a runtime's name, it gives a Runtime."""
    with contextlib.ExitStack() as stack:
        yield lambda user, name, nodes=("n1",): Runtime(user, name, stack, nodes)


@pytest.fixture(scope="session")
def browser():
    from support.browser import chromium

    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser):
    from support.browser import Page

    opened = Page(browser)
    yield opened
    assert opened.leave() == []


@pytest.fixture
def lab(folder, binary):
    if reason := cluster.why_unavailable():
        unavailable(reason)
    with Lab(folder / "lab") as started:
        user = User(folder, binary, started, cluster.UID)
        user.configure("defaults: {profile: lab}\nprofiles: {lab: {machines: [n1, n2, n3]}}")
        yield user


@pytest.fixture
def network(folder, binary, request):
    if reason := cluster.why_unavailable() or (not Path("/usr/sbin/sshd").exists() and "no sshd"):
        unavailable(reason)
    with contextlib.ExitStack() as stack:
        made = over_ssh.Network(folder, binary, stack)
        if client := request.config.getoption("--client"):
            made.use_client(client)
        made.laptop.configure(over_ssh.CONFIG)
        yield made
        reports = [report for user in made.users for report in user.sanitizer_reports()]
    assert not reports, reports[0]


@pytest.fixture
def me(network):
    """On a laptop that reaches the other hosts only over SSH."""
    return network.laptop


@pytest.fixture
def box(network):
    return network.workstation("box")
