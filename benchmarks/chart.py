"""The 16-byte figures as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

PATH = Path("build/bench.png")
TITLES = {
    "round trip": "Round trip (shorter is better)",
    "one by one": "Rate, sent one by one",
    "batched": "Rate, batched",
}


def draw(times, baseline, ours):
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    figure.suptitle(f"16-byte messages, as a multiple of {baseline}")
    names = list(dict.fromkeys(name for name, _ in times))[::-1]
    for axes, (kind, title) in zip(figure.subplots(1, 3, sharey=True), TITLES.items(), strict=True):
        if kind == "round trip":
            ratios = [times[name, kind] / times[baseline, kind] for name in names]
        else:  # One that has no batching of its own is shown sending as it does.
            each = [times.get((name, kind), times[name, "one by one"]) for name in names]
            ratios = [times[baseline, "one by one"] / seconds for seconds in each]
        bars = axes.barh(
            names, ratios, color=["#3d6fe0" if n == ours else "#b8bfcc" for n in names]
        )
        axes.bar_label(bars, fmt="%.2f×", padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.25 * max(ratios)))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    PATH.parent.mkdir(exist_ok=True)
    figure.savefig(PATH, dpi=100)
    return PATH
