"""The cells of a contestant's row. Its runs on one case come as {seed: run}."""

import math
from statistics import fmean

COLUMNS = "seeds", "what survives", "CPU, s", "wall, s", "MB", "our lead, dB", "time ratio"


def spread(values, digits=2):
    """The mean, and the range if the values differ."""
    mean, least, most = (f"{pick(values):.{digits}f}" for pick in (fmean, min, max))
    return mean if least == most else f"{mean} ({least} to {most})"


def end(run):
    return run["curve"][0]


def leads(ours, theirs):
    """Only runs on the same seed are compared, since a seed also makes the data."""
    return [end(ours[seed])["db"] - end(run)["db"] for seed, run in theirs.items() if seed in ours]


def time_ratio(ours, theirs):
    """Their CPU time to their best result, over ours to reach it. 0 if we never do."""
    best = max(theirs["curve"], key=lambda point: (point["db"], -point["cpu"]))
    reached = (point["cpu"] for point in ours["curve"] if point["db"] >= best["db"])
    return best["cpu"] / min(reached, default=math.inf)


def ratio_cell(ours, theirs):
    ratios = [time_ratio(ours[seed], run) for seed, run in theirs.items() if seed in ours]
    if misses := ratios.count(0):
        return "**never**" if misses == len(ratios) else f"**never on {misses} of {len(ratios)}**"
    return spread(ratios, 0 if min(ratios) >= 10 else 1) if ratios else ""


def label(name, runs):
    run = next(iter(runs.values()))
    if run["usual_steps"] and run["steps"] < run["usual_steps"]:
        return f"{name}, cut to {run['steps']:,} of {run['usual_steps']:,} steps"
    return name


def cells(runs, ours, is_peer):
    """The score, and then COLUMNS."""
    each = list(runs.values())
    survives = (
        f"{name} {spread([run['survives'][name] for run in each], 3)}"
        for name in each[0]["survives"]
    )
    lead = leads(ours, runs) if runs is not ours else []
    return [
        spread([end(run)["db"] for run in each]),
        " ".join(map(str, runs)),
        "; ".join(survives),
        *(f"{fmean(end(run)[clock] for run in each):.1f}" for clock in ("cpu", "wall")),
        round(max(run["megabytes"] for run in each)),
        lead_cell(lead),
        ratio_cell(ours, runs) if is_peer else "",
    ]


def lead_cell(lead):
    if not lead:
        return ""
    return f"**{spread(lead)}**" if fmean(lead) < 0 else spread(lead)
