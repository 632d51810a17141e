"""Trains the built-in classifier in the folder that prepare.py filled. It needs a GPU."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import evaluate
import texts
import torch
import vocabulary
from export import export
from fit import Schedule, Teacher, fit
from rewording import reword
from samples import Planter
from tagger import Tagger
from texts import LATE_SOURCES, Role, Text

TEACHER = Schedule(steps=700, batch=96, length=256, rate=6e-5)
WARM_UP = Schedule(steps=1000, batch=256, length=128, rate=2e-4, state_weight=6)
STUDENT = Schedule(steps=6500, batch=256, length=128, rate=3e-4, state_weight=10)
LAST = Schedule(steps=300, batch=128, length=256, rate=1e-4, state_weight=10)


@dataclass
class Training:
    work: Path
    texts: list[Text]

    def report(self, name: str, tagger: Tagger) -> None:
        cases = [each for each in self.texts if each.role in (Role.CLEAN_CASE, Role.INJECTED_CASE)]
        scores = evaluate.score(tagger, cases)
        (self.work / f"{name}.scores.json").write_text(json.dumps(scores))
        print(f"{name}:\n{evaluate.report(cases, scores)}", flush=True)

    def run(self) -> None:
        large = Tagger(self.work / "large")
        fit("teacher", large, None, Planter(self.texts), TEACHER)
        self.report("teacher", large)

        student = Tagger(self.work / "small")
        teacher = Teacher(large, student)
        fit("warm-up", student, teacher, Planter(self.texts, has_teacher=True), WARM_UP)
        vocabulary.cut(student, self.texts)
        versions = reword(self.texts, self.work / "large")
        planter = Planter(self.texts, has_teacher=True, versions=versions)
        fit("student", student, teacher, planter, STUDENT)
        self.report("student", student)
        student.save(self.work / "student")

        for left_out in (None, *LATE_SOURCES):
            name = f"without-{left_out}" if left_out else "classifier"
            last = Tagger(self.work / "student")
            sources = set(LATE_SOURCES) - {left_out}
            planter = Planter(self.texts, sources, has_teacher=True, versions=versions)
            fit(name, last, teacher.fork(), planter, LAST)
            export(last, self.work / name)
            self.report(name, last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    torch.manual_seed(1)
    Training(work, texts.load(work / "texts.jsonl.gz")).run()


if __name__ == "__main__":
    main()
