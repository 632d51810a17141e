"""Starts each proxy as a single process in front of the provider, and reads what it has used."""

import json
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from gateway_history import MODEL
from gateway_wire import API_KEY

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Programs:
    ecluse: Path
    litellm: Path


@dataclass
class Running:
    base_url: str
    pid: int | None = None

    def cpu_seconds(self) -> float:
        """The process's CPU clock, as clock_getcpuclockid gives it: all threads, ended ones too."""
        return 0 if self.pid is None else time.clock_gettime(~self.pid << 3 | 2)

    def settled_cpu_seconds(self) -> float:
        """Includes the work that goes on after the reply, such as logging."""
        used = self.cpu_seconds()
        for _ in range(1000):
            time.sleep(0.02)
            before, used = used, self.cpu_seconds()
            if used - before < 1e-4:
                break
        return used

    def peak_bytes(self) -> int:
        if self.pid is None:
            return 0
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


def use_patterns_alone(home: Path) -> None:
    settings = home / ".config/ecluse/config.toml"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text('[injection]\ncontent_model = "none"\nrules_model = "none"\n')


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def started(
    command: list[str],
    folder: Path,
    variables: dict[str, str],
    find_url: Callable[[str], str | None],
) -> Iterator[Running]:
    """Runs `command` in an empty home, and waits until `find_url` of its output gives a URL."""
    home, work, log = folder / "home", folder / "work", folder / "output"
    home.mkdir(exist_ok=True)
    work.mkdir(exist_ok=True)
    environment = {"HOME": str(home), "PATH": SYSTEM_PATH, **variables}
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            cwd=work,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 300
            while not (url := find_url(log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield Running(url, process.pid)
        finally:
            process.kill()


def once_listening(port: int) -> Callable[[str], str | None]:
    def find_url(_output: str) -> str | None:
        with socket.socket() as probe:
            return (
                f"http://127.0.0.1:{port}" if probe.connect_ex(("127.0.0.1", port)) == 0 else None
            )

    return find_url


def direct(_programs: Programs, _folder: Path, upstream: str) -> AbstractContextManager[Running]:
    return nullcontext(Running(f"http://{upstream}"))


def ecluse_classifying(
    programs: Programs, folder: Path, upstream: str
) -> AbstractContextManager[Running]:
    def find_url(output: str) -> str | None:
        found = re.search(r"^ANTHROPIC_BASE_URL=(\S+)\n", output, re.MULTILINE)
        return found[1] if found else None

    names = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    variables = dict.fromkeys(names, f"http://{upstream}")
    return started([str(programs.ecluse), "serve"], folder, variables, find_url)


def ecluse(programs: Programs, folder: Path, upstream: str) -> AbstractContextManager[Running]:
    """No peer runs a model, so neither does this. classifier.py times what that adds."""
    use_patterns_alone(folder / "home")
    return ecluse_classifying(programs, folder, upstream)


def nginx(_programs: Programs, folder: Path, upstream: str) -> AbstractContextManager[Running]:
    """The floor for any proxy: it reads nothing, buffers nothing and reuses its connections."""
    port = free_port()
    temporary = " ".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
          access_log off; {temporary}
          client_max_body_size 0; client_body_buffer_size 256k; keepalive_timeout 1h;
          upstream provider {{ server {upstream}; keepalive 4; }}
          server {{
            listen 127.0.0.1:{port};
            location / {{
              proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection "";
              proxy_buffering off; proxy_request_buffering off;
            }}
          }}
        }}""")
    command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    return started(command, folder, {}, once_listening(port))


def litellm(programs: Programs, folder: Path, upstream: str) -> AbstractContextManager[Running]:
    """Its open-source content filter masks requests, with each of its credential patterns."""
    port = free_port()
    names = ("aws_access_key", "aws_secret_key", "github_token", "slack_token", "generic_api_key")
    masking = {
        "guardrail": "litellm_content_filter",
        "mode": "pre_call",
        "default_on": True,
        "patterns": [
            {"pattern_type": "prebuilt", "pattern_name": name, "action": "MASK"} for name in names
        ],
    }
    model = {"model": f"anthropic/{MODEL}", "api_base": f"http://{upstream}", "api_key": API_KEY}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "guardrails": [{"guardrail_name": "secrets", "litellm_params": masking}],
        "general_settings": {"master_key": API_KEY},
        "litellm_settings": {"telemetry": False},
    }
    (folder / "litellm.yaml").write_text(json.dumps(settings))
    command = [str(programs.litellm), "--config", str(folder / "litellm.yaml")]
    command += ["--host", "127.0.0.1", "--port", str(port), "--keepalive_timeout", "3600"]
    variables = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOG": "ERROR",
        "LITELLM_MODE": "PRODUCTION",
    }
    return started(command, folder, variables, once_listening(port))


PEERS = {peer.__name__: peer for peer in (direct, nginx, litellm, ecluse, ecluse_classifying)}
MASKING = {"litellm", "ecluse", "ecluse_classifying"}
