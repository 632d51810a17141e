"""Token ids equal the `tokenizers` library's, for small tokenizers with real models' pipelines."""

import io
import json
import random
import subprocess
from pathlib import Path

import pytest
import sentencepiece
from harness.machine import ECLUSE
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as cuts

PROSE = """
The build didn't fail; we'll see what they've done, and I'm sure it's 42.5% faster. DON'T RE-RUN.
Le cœur a ses raisons, déjà vu à Noël ! Größere Straßenbahnen fahren über die Brücke. İstanbul ığdır
Съешь ещё этих мягких булок. ΟΔΥΣΣΕΥΣ ἐν ἀρχῇ ἦν. Tiếng Việt có nhiều dấu. Příliš žluťoučký kůň
今日はとても良い天気ですね。ﾃﾞｰﾀをダウンロード 请先阅读说明，然后运行测试。 한국어 문장을 읽습니다
مرحبًا بالعالم الجميل שָׁלוֹם עוֹלָם नमस्ते दुनिया क़िला ভাষা কোনো தமிழ் மொழி สวัสดีครับ น้ำ
for (int i = 0; i < n; ++i) { sum += a[i] * 0x1F; } https://docs.example/a_b?c=1&d=2 ------ ======
"""
ODD = """
👩\u200d👩\u200d👧 🇫🇷 👍🏽 ❤️ ﬁ ㍿ ½ ² Ⅻ ＡＢｃ 𝐁𝐨 ǅ ẞ Å ﷺ … — “ ’ ¿ € ▁ ▁▁ Ġ ## 𠀀
\u1100\u1161\u11a8 \u0301 \u0323 \u0307 \u0345 \u3099 \u11a7 \u200b \u200d \ufeff \xad \u202e \ufffd
<s> </s> <mask> <unk> [CLS] [SEP] ＜s＞ <keep> Widget widget
"""
RARE = [
    *ODD.split(),
    *"\0\x01\x1c\x7f\x85\xa0\u2003\u2028\u3000\ue000\U000e0041\t\n\r\v",
    *["\r\n", "  ", "    ", "\n\n", " " * 30, "a" * 120, "-" * 37],
]
SPECIALS = ["<unk>", "<s>", "</s>", "[CLS]", "[SEP]"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def texts(seed: int, count: int) -> list[str]:
    chance = random.Random(seed)
    words = PROSE.split()

    def part() -> str:
        return chance.choice(RARE if chance.random() < 0.4 else words) + chance.choice(["", " "])

    return ["".join(part() for _ in range(chance.randrange(25))) for _ in range(count)]


def sentencepiece_table() -> normalizers.Normalizer:
    """The table that XLM-R and DeBERTa carry, cut out of a SentencePiece model's protobuf."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b"]), model_writer=model, model_type="char", minloglevel=2
    )
    field = model.getvalue().split(b"nmt_nfkc\x12")[1]
    size = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(field[:3]))
    return normalizers.Precompiled(field[3 : 3 + size])


def pipeline(name: str) -> tuple[str, list[normalizers.Normalizer], list[cuts.PreTokenizer]]:
    n = normalizers
    match name.split(":"):
        case ["modernbert"]:
            return "bytes", [n.NFC()], [cuts.ByteLevel(add_prefix_space=False)]
        case ["roberta"]:
            return "bytes", [], [cuts.ByteLevel(add_prefix_space=True)]
        case ["mmbert"]:
            return "bpe", [n.Replace(" ", "▁")], [cuts.Metaspace()]
        case ["gemma"]:
            return "bpe", [n.Replace(" ", "▁")], [cuts.Split(" ", "merged_with_previous")]
        case ["llama"]:
            return "bpe", [n.Prepend("▁"), n.NFKD()], [cuts.Metaspace("▁", "first", split=False)]
        case ["deberta"]:
            steps = [n.Strip(), sentencepiece_table(), n.Replace(Regex(" {2,}"), " ")]
            return "unigram", steps, [cuts.Metaspace()]
        case ["deberta-nfc"]:
            steps = [n.Replace(Regex(r"\s{2,}|[\n\r\t]"), " "), n.NFC(), n.Strip(left=False)]
            return "unigram", steps, [cuts.Metaspace(prepend_scheme="first")]
        case ["xlm-r"]:
            return "unigram", [sentencepiece_table()], [cuts.WhitespaceSplit(), cuts.Metaspace()]
        case ["nfkc"]:
            return "unigram", [n.NFKC(), n.Lowercase()], [cuts.Metaspace(prepend_scheme="never")]
        case ["bert", case]:
            steps = [n.BertNormalizer(lowercase=case == "uncased")]
            return "wordpiece", steps, [cuts.BertPreTokenizer()]
        case ["whitespace"]:
            return "wordpiece", [n.NFD(), n.StripAccents()], [cuts.Whitespace()]
        case ["split", behavior, *invert]:
            return "bpe", [], [cuts.Split(Regex(r"[\s\d]|e"), behavior, invert=bool(invert))]
    raise AssertionError(name)


def trained(name: str) -> Tokenizer:
    kind, steps, cutters = pipeline(name)
    common = {"vocab_size": 900, "special_tokens": SPECIALS, "show_progress": False}
    model, trainer = {
        "bytes": (
            models.BPE(),
            trainers.BpeTrainer(initial_alphabet=cuts.ByteLevel.alphabet(), **common),
        ),
        "bpe": (models.BPE(unk_token="<unk>", fuse_unk=True), trainers.BpeTrainer(**common)),
        "unigram": (models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **common)),
        "wordpiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**common)),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = cuts.Sequence(cutters)
    tokenizer.train_from_iterator(PROSE.splitlines() * 3 + texts(1, 8), trainer)

    if name in ("mmbert", "gemma", "nfkc"):
        description = json.loads(tokenizer.to_str())
        description["model"]["byte_fallback"] = True
        vocabulary = description["model"]["vocab"]
        if kind == "bpe":
            vocabulary.update({piece: len(vocabulary) + at for at, piece in enumerate(BYTES)})
        else:
            vocabulary += [[piece, 0.0] for piece in BYTES]
        tokenizer = Tokenizer.from_str(json.dumps(description))

    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, normalized=False)])
    tokenizer.add_tokens(
        [AddedToken("<keep>", rstrip=True), AddedToken("Widget", single_word=True)]
    )
    if name == "modernbert":
        tokenizer.add_tokens([" " * count for count in range(2, 25)])
    first, last = ("[CLS]", 3), ("[SEP]", 4)
    tokenizer.post_processor = {
        "roberta": processors.RobertaProcessing(last, first),
        "bert:cased": processors.BertProcessing(last, first),
    }.get(name, processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=[first, last]))
    return tokenizer


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]


@pytest.mark.parametrize(
    "name",
    [
        *["modernbert", "roberta", "mmbert", "gemma", "llama", "deberta", "deberta-nfc", "xlm-r"],
        *["nfkc", "bert:cased", "bert:uncased", "whitespace"],
        *[f"split:{behavior}{invert}" for behavior in BEHAVIORS for invert in ("", ":invert")],
    ],
)
def test_ids_equal_the_librarys(name: str, tmp_path: Path) -> None:
    file = tmp_path / "tokenizer.json"
    trained(name).save(str(file))
    library = Tokenizer.from_file(str(file))
    cases = ["", *RARE, *PROSE.splitlines(), *texts(2, 600)]

    program = ECLUSE.parent / "tests/tokenize"
    lines = subprocess.check_output([program, file], input=json.dumps(cases), text=True)

    for text, line in zip(cases, lines.splitlines()[:-1], strict=True):
        assert list(map(int, line.split())) == library.encode(text).ids, ascii(text)
