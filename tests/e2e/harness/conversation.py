"""Plays an agent's side of a conversation through `ecluse serve`, resending the whole history."""

from .dialect import Dialect
from .dialects import ANTHROPIC
from .machine import Machine
from .messages import Json, assistant, call, result, user
from .provider import Reply

REFUSED_TOOL = "ecluse_refused"
REFUSAL = "ecluse refused this call"
UNKNOWN_TOOL = f"<tool_use_error>Error: No such tool available: {REFUSED_TOOL}</tool_use_error>"


def numbered(content: str) -> str:
    """A file as Claude Code's Read tool shows it."""
    lines = content.replace("\r\n", "\n").split("\n")
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))


def unnumbered(shown: str) -> str:
    return "\n".join(line.partition("\t")[2] for line in shown.split("\n"))


class Conversation:
    def __init__(
        self, machine: Machine, opening: str = "Do the task.", dialect: Dialect = ANTHROPIC
    ) -> None:
        self.dialect = dialect
        self.machine = machine
        self.provider = machine.provider
        self.opening = opening
        self.streamed = True
        self.history: list[Json] = []

    def say(self, *blocks: Json | str, reply: Reply | None = None) -> list[Json]:
        """One turn. Returns the reply's blocks as the agent gets them."""
        self.provider.script(reply or Reply("Done."))
        self.history.append(user(*(blocks or ["Go on." if self.history else self.opening])))
        response = self.machine.gateway.call(self.dialect, self.history, self.streamed)
        assert response.status == 200, response.body
        content = self.dialect.blocks(response.body)
        self.history.append(assistant(*content))
        return content

    def seen(self, prompt: str) -> str:
        """A prompt as the provider gets it."""
        self.say(prompt)
        return str(self.provider.last.history[-1]["content"][0]["text"])

    def propose(self, wanted: Json) -> Json:
        """The model's call as the agent gets it."""
        (delivered,) = self.say(reply=Reply(wanted, cut=7))
        assert delivered["id"] == wanted["id"]
        return delivered

    def allowed(self, wanted: Json, output: str = "ok") -> Json:
        """The arguments with which the call runs."""
        delivered = self.propose(wanted)
        self.say(result(wanted, output))
        assert delivered["name"] == wanted["name"], self.provider.last.output_of(wanted)
        return dict(delivered["input"])

    def use(self, wanted: Json, output: str) -> str:
        """A tool's output as the provider gets it."""
        assert self.allowed(wanted, output) == wanted["input"]
        return self.provider.last.output_of(wanted)

    def read(self, name: str) -> str:
        """A file's content as the model sees it."""
        wanted = call("Read", file_path=self.machine.path(name))
        return unnumbered(self.use(wanted, numbered(self.machine.read(name))))

    def shell(self, command: str) -> str:
        """Runs the command as the agent gets it; returns its output as the provider gets it."""
        wanted = call("Bash", command=command)
        delivered = self.propose(wanted)
        assert delivered["name"] == "Bash", delivered
        self.say(result(wanted, self.machine.execute("bash", "-c", delivered["input"]["command"])))
        return self.provider.last.output_of(wanted)

    def refused(self, wanted: Json) -> str:
        """The reason that the model is given."""
        delivered = self.propose(wanted)
        assert delivered["name"] == REFUSED_TOOL, delivered
        assert not self.machine.secrets.found_in(repr(delivered).encode())
        self.say(result(wanted, UNKNOWN_TOOL, is_error=True))
        sent = self.provider.last
        assert sent.history[-2]["content"] == [wanted]
        assert not self.dialect.marks_errors or sent.result_of(wanted)["is_error"] is True
        assert sent.output_of(wanted).startswith(REFUSAL)
        return sent.output_of(wanted)
