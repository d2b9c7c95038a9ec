"""napari-hush beside the raw data, the best blur and other tools, as Markdown tables.

The tables show every run in the record that has this machine, these threads and the present
versions, whichever contestants were asked to run.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from board import table
from board.cases import JOBS
from board.record import Key, Record, digest, machine
from board.roster import CONTESTANTS, OURS, WouldNotRun
from scoring import print_header, print_row


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    add("--cases", nargs="+", help="names, or 'all'; default: a few of each job")
    add("--contestants", nargs="*", choices=CONTESTANTS, default=list(CONTESTANTS))
    add("--seeds", nargs="+", type=int, default=[0, 1])
    add("--threads", type=int, default=1)
    add("--steps", type=int, help="cut the peers' training short at about so many")
    add("--record", type=Path, help="keep the runs in this JSON file, and resume from it")
    folder = Path.home() / ".cache/napari-hush/peers"
    add("--environments", type=Path, default=folder, help="the peers'; default: %(default)s")
    options = parser.parse_args(arguments)
    options.environments = options.environments.absolute()
    known = {name for job in options.jobs for name in JOBS[job].names()}
    if unknown := set(options.cases or []) - known - {"all"}:
        parser.error(f"unknown cases {sorted(unknown)}; these jobs have {sorted(known)}")
    return options


def chosen_cases(job, names):
    return [name for name in job.names() if name in (names or job.usual) or names == ["all"]]


class Board:
    def __init__(self, options):
        self.options, self.record = options, Record(options.record)
        self.failures, self.entrants = defaultdict(list), []
        for name in options.contestants:
            try:
                CONTESTANTS[name].install(options.environments)
                self.entrants.append(name)
            except WouldNotRun as error:
                self.failures[name, str(error)].append("its installation")
        self.versions = {name: it.version(options.environments) for name, it in CONTESTANTS.items()}

    def play(self, job, case_name):
        """Make the runs that the record lacks. Gives {(contestant, step limit): {seed: run}}."""
        rows = defaultdict(dict)
        for seed in self.options.seeds:
            case = job.make(case_name, seed)
            data = digest(case.noisy.tobytes(), case.truth.tobytes())
            for name, contestant in CONTESTANTS.items():
                setting = machine(), self.options.threads, name, self.versions[name]
                trains = contestant.is_seeded
                limit = self.options.steps if trains and name != OURS else None
                key = Key(*setting, case_name, data, seed if trains else None, limit)
                is_wanted = name in self.entrants and case.axes in contestant.axes
                if is_wanted and not self.record.has(key):
                    self.record.add(key, self.run(case, key))
                for limit, run in self.record.like(key).items():
                    if "failure" in run:
                        self.failures[name, run["failure"]].append(case_name)
                    else:
                        rows[name, limit][seed] = run
        return rows

    def run(self, case, key):
        print(f"Running {key.contestant} on {key.case}", file=sys.stderr)
        request = {"seed": key.seed, "threads": key.threads, "most_steps": key.most_steps}
        try:
            return CONTESTANTS[key.contestant].run(case, self.options.environments, **request)
        except WouldNotRun as error:
            return {"failure": str(error)}


def show_job(name, cases):
    print_header(name.capitalize(), "contestant", f"{JOBS[name].score}, dB", *table.COLUMNS)
    for case, rows in cases.items():
        for (contestant, _), runs in rows.items():
            entry = CONTESTANTS[contestant]
            cells = table.cells(runs, rows.get((OURS, None), {}), bool(entry.installs))
            print_row(case, table.label(entry.label, runs), *cells)


def show_best_rivals(cases):
    print_header("Case", "best rival", "our lead, dB", "time ratio")
    for case, rows in cases.items():
        ours = rows.get((OURS, None), {})
        rivals = {key: lead for key in rows if (lead := table.leads(ours, rows[key]))}
        rivals.pop((OURS, None), None)
        if rivals:
            best = min(rivals, key=lambda key: fmean(rivals[key]))
            entry, runs = CONTESTANTS[best[0]], rows[best]
            ratio = table.ratio_cell(ours, runs) if entry.installs else ""
            print_row(case, table.label(entry.label, runs), table.lead_cell(rivals[best]), ratio)


def main(arguments=None):
    options = parse(arguments)
    board, played = Board(options), {}
    print(f"{machine()}; threads: {options.threads}; {OURS} {board.versions[OURS]}")
    for job in options.jobs:
        names = chosen_cases(JOBS[job], options.cases)
        if cases := {name: board.play(JOBS[job], name) for name in names}:
            show_job(job, cases)
            played |= cases
    show_best_rivals(played)
    for (name, reason), places in board.failures.items():
        print(f"\n{CONTESTANTS[name].label} failed on {', '.join(dict.fromkeys(places))}: {reason}")


if __name__ == "__main__":
    main()
