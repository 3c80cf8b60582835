"""The benchmark's results as Markdown tables and a plot."""

from itertools import groupby
from statistics import geometric_mean

from bench.encode.contenders import CONTENDERS, ORACLE, OURS

TITLES = {
    "first": "Bulk, first pass, one thread (MB/s)",
    "threads": "Bulk, first pass, all threads (MB/s)",
    "steady": "Bulk, steady state, one thread (MB/s)",
    "gigabyte": "Bulk, steady state over 1 GB, one thread (MB/s)",
    "scaling": "One call on 64 MB, all threads against one (MB/s)",
    "superwords": "A vocabulary with superwords: bulk, first pass, one thread (MB/s)",
    "short": "Short calls (MB/s)",
    "decode": "Decode (MB/s of text)",
    "offsets": "Encode with offsets (MB/s)",
    "load": "Load and first encode (ms, and peak MB of the process)",
}


def fastest_peer(row):
    """The rate of the fastest peer that was timed, and whose result equals the oracle's."""
    peers = (got for name, got in row["results"].items() if name != OURS and "screened" not in got)
    return max((got["rate"] for got in peers if got["exact"]), default=None)


def _ratio(row):
    results = row["results"]
    if row["job"] == "load":
        return results[ORACLE]["seconds"] / results[OURS]["seconds"] if ORACLE in results else None
    peer = fastest_peer(row)
    return peer and results[OURS]["rate"] / peer


def _cell(result):
    if result is None:
        return "-"
    if "rate" not in result:
        return f"{result['seconds'] * 1000:.0f}, {result['megabytes']:.0f}"
    rate = result["rate"]
    figure = f"{rate:.{int(rate < 100)}f}" + ("" if result["exact"] else r"\*")
    return f"({figure})" if "screened" in result else figure


def _table(job, rows):
    found = {name for row in rows for name in row["results"]}
    names = [name for name in CONTENDERS if name in found] + sorted(found - set(CONTENDERS))
    lines = [["", *names, "ratio"], ["---"] + ["---:"] * (len(names) + 1)]
    for row in rows:
        label = row["model"] if job == "load" else f"{row['model']}, {row['corpus']}"
        cells = [_cell(row["results"].get(name)) for name in names]
        lines.append([label, *cells, f"{_ratio(row):.2f}" if _ratio(row) else "-"])
    text = f"### {TITLES[job]}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
    if ratios := [ratio for row in rows if (ratio := _ratio(row))]:
        mean = geometric_mean(ratios)
        text += f"\nGeometric mean of the ratios {mean:.2f}, lowest {min(ratios):.2f}."
    if job != "load":
        peaks = {
            name: [row["results"][name]["megabytes"] for row in rows if name in row["results"]]
            for name in names
        }
        listed = ", ".join(f"{name} {max(peaks[name]):.0f}" for name in names if name != ORACLE)
        text += f" Highest peak memory, in MB: {listed}."
    return text + "\n"


def tables(rows):
    return "\n".join(
        _table(job, list(group)) for job, group in groupby(rows, lambda row: row["job"])
    )


def plot(rows, path):
    """The first pass on one thread: lodestar, the fastest exact peer and the oracle."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = [row for row in rows if row["job"] == "first"]
    corpora = list(dict.fromkeys(row["corpus"] for row in rows))
    series = {
        OURS: ("#1b6ca8", lambda row: row["results"][OURS]["rate"]),
        "fastest exact peer": ("#e39b3b", fastest_peer),
        ORACLE: ("#555555", lambda row: row["results"].get(ORACLE, {}).get("rate")),
    }
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = figure.subplots(1, len(corpora), sharey=True, squeeze=False)[0]
    for panel, corpus in zip(panels, corpora, strict=True):
        shown = [row for row in rows if row["corpus"] == corpus]
        for place, (label, (colour, rate_of)) in enumerate(series.items()):
            heights = [at + 0.28 * (place - 1) for at in range(len(shown))]
            panel.barh(
                heights, [rate_of(row) or 0 for row in shown], 0.28, color=colour, label=label
            )
        panel.set_yticks(range(len(shown)), [row["model"] for row in shown])
        panel.set(title=corpus, xlabel="MB/s, one thread, first pass")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
