"""Fixtures for the black-box tests. ECLUSE names the program; the default is the release build."""

import os
import signal
from collections.abc import Callable, Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import audit_plugin, network  # noqa: E402
from harness.agents import AGENTS, Agent  # noqa: E402
from harness.claude import Claude  # noqa: E402
from harness.conversation import Conversation  # noqa: E402
from harness.machine import ECLUSE, Machine  # noqa: E402
from harness.person import Person  # noqa: E402
from harness.planted import Secrets  # noqa: E402
from harness.provider import Provider  # noqa: E402
from harness.sandboxed import Sandboxed  # noqa: E402
from harness.terminal import Terminal  # noqa: E402
from harness.users import machine_for  # noqa: E402
from harness.world import World  # noqa: E402


def pytest_configure(config: pytest.Config) -> None:
    # Before any thread or worker starts: a process with threads cannot enter a user namespace.
    network.isolate()
    # A shell's background job ignores these, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    config.pluginmanager.register(audit_plugin)


@pytest.fixture
def secrets(request: pytest.FixtureRequest) -> Secrets:
    return Secrets(seed=request.node.name)


@pytest.fixture
def provider() -> Iterator[Provider]:
    scripted = Provider()
    yield scripted
    scripted.close()


@pytest.fixture
def elsewhere() -> Iterator[Provider]:
    """A second listener, for traffic that goes astray."""
    scripted = Provider()
    yield scripted
    scripted.close()


@pytest.fixture
def machine(
    tmp_path_factory: pytest.TempPathFactory, provider: Provider, secrets: Secrets
) -> Iterator[Machine]:
    made = Machine(tmp_path_factory.mktemp("machine"), provider, secrets)
    yield made
    made.shut_down()


@pytest.fixture(params=["root", "ordinary"])
def box(
    request: pytest.FixtureRequest, provider: Provider, secrets: Secrets
) -> Iterator[Sandboxed]:
    """A shell in the sandbox, for each kind of user."""
    if request.param == "root" and os.geteuid() != 0:
        pytest.skip("the suite does not run as root")
    with machine_for(request.param, provider, secrets) as made:
        yield Sandboxed(made)


@pytest.fixture
def world(machine: Machine) -> Iterator[World]:
    made = World(machine)
    yield made
    made.close()


@pytest.fixture
def person(machine: Machine) -> Iterator[Person]:
    present = Person(machine)
    yield present
    present.leave()


@pytest.fixture
def chat(machine: Machine) -> Conversation:
    return Conversation(machine)


@pytest.fixture
def isolated() -> None:
    if not network.is_isolated():
        pytest.skip("this system allows no network namespace, and agents are never run outside one")


@pytest.fixture
def claude(machine: Machine, isolated: None) -> Claude:
    return Claude(machine)


@pytest.fixture(params=AGENTS)
def agent(request: pytest.FixtureRequest, machine: Machine, isolated: None) -> Agent:
    """Each real agent, or those that an indirect parameter names."""
    return AGENTS[request.param](machine)


@pytest.fixture
def open_terminal(machine: Machine) -> Iterator[Callable[[], Terminal]]:
    (machine.programs / "ecluse").symlink_to(ECLUSE)
    machine.configure("egress.offer = false")  # This machine's package settings would raise it.
    opened: list[Terminal] = []

    def open_one() -> Terminal:
        opened.append(Terminal(machine, f"tmux-{len(opened)}"))
        return opened[-1]

    yield open_one
    for terminal in opened:
        terminal.close()
