"""Time a forward pass beside ONNX Runtime and PyTorch, and print a Markdown table.

All run on one thread, one input at a time. A figure is the least CPU time of several rounds, in
which the engines take turns. Ours includes tokenizing and the pipe; the peers get ready-made ids.
ONNX Runtime's figure is that of its faster graph, each exported for the exact length.
"""

import argparse
import ctypes
import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
import torch
import transformers
from encoder_models import CACHE, ECLUSE, folder_of, load, texts
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer  # type: ignore[import-untyped, unused-ignore]

PRECISIONS = ["f32", "bf16", "int8"]


class Logits(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any) -> Any:
        return self.model(input_ids=ids).logits


class FusedAttention(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Exports as ONNX Runtime's own operator, since its optimiser misses today's attention."""

    @staticmethod
    def forward(_: Any, query: Any, *rest: Any) -> Any:
        return query.clone()  # Tracing needs only the shape.

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int, *bias: Any) -> Any:
        absent = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        inputs = [query, key, value, *([absent, absent, *bias] if bias else [])]
        fused = graph.op("com.microsoft::MultiHeadAttention", *inputs, num_heads_i=heads)
        return fused.setType(query.type())


def fused_attention(_: Any, query: Any, key: Any, value: Any, *rest: Any, **settings: Any) -> Any:
    heads, tokens, size = (int(extent) for extent in query.shape[1:])
    bias = []
    if window := settings.get("sliding_window"):
        distances = (torch.arange(tokens)[:, None] - torch.arange(tokens)).abs()
        bias.append((distances >= window)[None, None] * -1e9)
    rows = [part.transpose(1, 2).reshape(1, tokens, heads * size) for part in (query, key, value)]
    return FusedAttention.apply(*rows, heads, *bias).reshape(1, tokens, heads, size), None


def onnx_graphs(folder: Path, ids: Any) -> dict[str, list[Path]]:
    """The plain export, and one with all the fusions that ONNX Runtime has, in each precision."""
    stem = CACHE / f"{folder.name}-{ids.shape[1]}"
    plain, fused = (Path(f"{stem}-{form}.onnx") for form in ("plain", "fused"))
    quantised = [graph.with_suffix(".int8") for graph in (plain, fused)]
    if not quantised[-1].exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        transformers.AttentionInterface.register("fused", fused_attention)
        model = load(folder)
        for graph, attention in ((plain, "eager"), (fused, "fused")):
            model.set_attn_implementation(attention)  # DeBERTa keeps its own.
            torch.onnx.export(Logits(model).eval(), (ids,), graph, dynamo=False, opset_version=17)
        sizes = model.config.num_attention_heads, model.config.hidden_size
        optimize_model(str(fused), "bert", *sizes, opt_level=0).save_model_to_file(str(fused))
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        for graph, small in zip((plain, fused), quantised, strict=True):
            quantize_dynamic(graph, small, weight_type=QuantType.QInt8, extra_options=options)
    return {"ORT fp32": [plain, fused], "ORT int8": quantised}


def cpu_time(run: Callable[[], object], clock: int = time.CLOCK_PROCESS_CPUTIME_ID) -> float:
    start = time.clock_gettime(clock)
    run()
    return 1000 * (time.clock_gettime(clock) - start)


def start_ours(stack: ExitStack, folder: Path, precision: str, text: str) -> Callable[[], float]:
    command = [str(ECLUSE), "classify", "--model", str(folder), "--precision", precision]
    child = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(child.pid, ctypes.byref(clock))

    def ask() -> None:
        assert child.stdin and child.stdout
        print(json.dumps({"text": text}), file=child.stdin, flush=True)
        if not child.stdout.readline():
            raise SystemExit("ecluse classify failed")
        time.sleep(0.002)  # Its clock is brought up to date when it waits.

    return partial(cpu_time, ask, clock.value)


def input_of(folder: Path, tokens: int) -> tuple[str, Any]:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    text = ""
    for word in " ".join(texts(200)).split():
        if len(tokenizer.encode(longer := f"{text} {word}")) <= tokens:
            text = longer
        if len(encoded := tokenizer.encode(text)) == tokens:
            break
    return text, torch.tensor([encoded.ids])


def measure(name: str, tokens: int, rounds: int) -> dict[str, float]:
    folder = folder_of(name)
    text, ids = input_of(folder, tokens)
    pytorch = torch.inference_mode()(partial(load(folder), ids))
    wanted = pytorch().logits
    engines: list[tuple[str, Callable[[], float]]] = [("PyTorch", partial(cpu_time, pytorch))]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    for engine, graphs in onnx_graphs(folder, ids).items():
        for graph in graphs:
            session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            run = partial(session.run, None, {session.get_inputs()[0].name: ids.numpy()})
            if engine == "ORT fp32" and not wanted.allclose(torch.tensor(run()[0]), atol=1e-2):
                raise SystemExit(f"{graph} gives other logits than PyTorch")
            engines.append((engine, partial(cpu_time, run)))
    times: dict[str, list[float]] = {}
    with ExitStack() as stack:
        timers = [*engines, *((p, start_ours(stack, folder, p, text)) for p in PRECISIONS)]
        for _ in range(rounds):
            for engine, timer in timers:
                times.setdefault(engine, []).extend([timer(), timer()])  # Cold, then warm.
    return {engine: min(taken) for engine, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["minilm", "bert-ner", "modernbert", "deberta-xsmall", "deberta-base"]
    parser.add_argument("models", nargs="*", default=default, help="names, or folders")
    parser.add_argument("--tokens", nargs="+", type=int, default=[64, 512])
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"Milliseconds, with PyTorch {torch.__version__} and ORT {onnxruntime.__version__}.\n")
    print(
        "| Model | Tokens | PyTorch | ORT fp32 | ORT int8 | Our f32 | Our bf16 | Our int8 ", end=""
    )
    print("| Our int8 against ORT fp32, int8 |\n|---" + "|--:" * 8 + "|")
    for name in arguments.models:
        for tokens in arguments.tokens:
            times = measure(name, tokens, arguments.rounds)
            gains = ", ".join(f"{times[f'ORT {p}'] / times['int8']:.1f}x" for p in ("fp32", "int8"))
            cells = [name, str(tokens), *(f"{taken:.1f}" for taken in times.values()), gains]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
