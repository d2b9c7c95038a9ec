"""The runs so far, each filed under all that could change its figures."""

import hashlib
import json
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

# They hold torch to older instructions, which makes it another machine.
INSTRUCTION_VARIABLES = "ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"


class Key(NamedTuple):
    machine: str
    threads: int
    contestant: str
    version: str
    case: str
    data: str
    """A hash of the noisy data and the truth."""
    seed: int | None
    """None for a contestant that draws nothing."""
    most_steps: int | None


class Record:
    """Saved after every run, since a peer's can take hours."""

    def __init__(self, path):
        self.path = path
        saved = json.loads(path.read_text()) if path and path.exists() else []
        self.runs = {Key(**entry["key"]): entry["run"] for entry in saved}

    def has(self, key):
        return key in self.runs and "failure" not in self.runs[key]

    def add(self, key, run):
        self.runs[key] = run
        if self.path:
            entries = [{"key": key._asdict(), "run": run} for key, run in self.runs.items()]
            draft = self.path.with_name(f"{self.path.name}.part")
            draft.write_text(json.dumps(entries, indent=1))
            draft.replace(self.path)

    def like(self, key):
        """The runs that differ from `key` at most in how long they could train, by that limit."""
        return {
            other.most_steps: run
            for other, run in self.runs.items()
            if other == key._replace(most_steps=other.most_steps)
        }


def digest(*parts):
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:12]


def machine():
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    limits = [f"{name}={os.environ[name]}" for name in INSTRUCTION_VARIABLES if name in os.environ]
    processor = model[1] if model else platform.processor()
    host = digest(platform.node().encode())
    return ", ".join([processor, f"{os.cpu_count()} cores", *limits, f"host {host}"])
