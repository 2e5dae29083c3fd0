"""Solvers that a user might write, whose scores are known in advance."""

import json
import os
import re
import time
from pathlib import Path

from mirage.evaluation import ContextOverflow, Reply, Solver


class Labels(Solver):
    """Looks the answer up, among the first ``sees`` images."""

    def __init__(self, labels, sees=None, holds=1000):
        self.labels, self.sees, self.holds = json.loads(Path(labels).read_text()), sees, holds

    def solve(self, query):
        assert not query.hints
        if len(query.images) > self.holds:
            raise ContextOverflow("too many")
        anchor, target = re.findall("apple|dog|sports ball|kite|person", query.prompt)
        held = [self.labels["/".join(Path(path).parts[-2:])] for path in query.images[: self.sees]]
        needles = [position for position, classes in enumerate(held) if anchor in classes]
        yes = (any if " any " in query.prompt else all)(target in held[position] for position in needles)
        return Reply("Yes" if yes else "No", retrieved=needles)


class Constant(Solver):
    def __init__(self, reply="Yes"):
        self.reply = reply

    def solve(self, query):
        return self.reply


class Oracle(Constant):
    oracle = True


class Configured(Solver):
    """Replies with its settings."""

    def __init__(self, model, device):
        self.settings = f"{model} {device}"

    def solve(self, query):
        return f"{self.settings} {self.batch_size}"


class Stuck(Solver):
    def __init__(self, signs):
        self.signs = signs

    def solve(self, query):
        Path(self.signs, str(os.getpid())).touch()
        time.sleep(60)
