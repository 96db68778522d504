"""The `default` beam tracker against tuned windows, at sites that it was not trained on."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, median

from fairbeam_lab.experiments.beam_default_runs import PARTS, Scores
from fairbeam_lab.experiments.beam_default_study import (
    ABLATED,
    OTHER_CASES,
    SCENARIOS,
    SITES,
    TARGETS,
    TrackerStudy,
)
from fairbeam_lab.experiments.report import Chart, ExperimentReport
from fairbeam_lab.experiments.verdicts import Claim, Verdict
from fairbeam_sim.studies.intervals import Interval

_KPIS = {
    "psb_pct": ("PSB %", ".1f"),
    "psb_estimate_pct": ("Measured %", ".1f"),
    "beams_per_slot": ("Beams", ".2f"),
    "power_loss_db": ("Loss dB", ".3f"),
    "aesr": ("AESR", ".2f"),
}
_HEADER = tuple(title for title, _ in _KPIS.values())


def main(out: Path, quick: bool, data: Path | None) -> None:
    study = TrackerStudy(out / "jobs", quick, data)
    results = study.results
    report = ExperimentReport("The default beam tracker", out)
    report.claims(_claims(study))

    report.heading("Against the leanest window with the same PSB")
    rows = []
    for (kind, name), result in results.items():
        if kind in ("window", "left out"):
            tracker = "shipped model" if kind == "window" else "trained on the other scenarios"
            window = ", ".join(f"{key}={value}" for key, value in result["settings"].items())
            rows += [
                (name, tracker, *_row(result["tracker"])),
                (name, window, *_row(result["window"])),
            ]
    report.data_table("baselines", ("Case", "Policy", *_HEADER), rows)
    if not data:
        report.paragraph(
            "Pass --data with a folder of DeepSense scenarios or .npz traces for more."
        )

    report.heading("Other objectives and cells")
    chart = Chart()
    axes = chart.panel(0, "Beams per user and slot", "PSB (%)")
    for name in ABLATED:
        beams, psb = (
            [fmean(results[t, name][kpi]) for t in TARGETS] for kpi in ("beams_per_slot", "psb_pct")
        )
        chart.line(axes, name, beams, psb, marker="o")
    report.chart("beam-targets", chart, f"The points are the PSB targets {TARGETS}.")
    cases = {f"{name}, target {t:.0%}": results[t, name] for name in ABLATED for t in TARGETS}
    cases |= {name: results["other", name] for name in OTHER_CASES}
    rows = [(name, *_row(s), f"{fmean(s['unattainable_pct']):.0f}") for name, s in cases.items()]
    report.data_table("cases", ("Case", *_HEADER, "Unattainable %"), rows)

    report.heading("Ablation")
    rows = [
        (part, name, *_row(scores))
        for part in PARTS
        for name, scores in zip(ABLATED, results["without", part], strict=True)
    ]
    report.data_table("ablation", ("Without", "Case", *_HEADER), rows)
    report.finish()


def _claims(study: TrackerStudy) -> list[Claim]:
    """Judged on the means. The tables give the intervals."""

    def figures(kind: str, name: str) -> tuple[float, float, float]:
        scores = study.results[kind, name]["tracker"]
        psb, estimate, beams = (fmean(scores[kpi]) for kpi in list(_KPIS)[:3])
        return psb, estimate, beams

    def lean(text: str, kind: str, name: str, least_psb: float, most_beams: float) -> Claim:
        psb, _, beams = figures(kind, name)
        text = f"{text}: {least_psb}% PSB on at most {most_beams} beams"
        return _claim(text, f"{psb:.1f}% on {beams:.2f}", psb >= least_psb and beams <= most_beams)

    claims = [lean("default", "window", "default", 97, 2.7), lean("nr", "window", "nr", 95, 8)]
    for name in study.deepsense:
        claims.append(lean(f"{name}, shipped model", "window", name, 95, 6))
        if ("left out", name) in study.results:
            claims.append(lean(f"{name}, trained on the others", "left out", name, 95, 4.5))
    for name in (*SITES, *study.traces):
        psb, estimate, _ = figures("window", name)
        text, holds = "93% PSB, measured to within 3 points", psb >= 93 and abs(estimate - psb) <= 3
        if name in study.traces:
            text, holds = "90% PSB, measured at most 5 points high", 90 <= psb >= estimate - 5
        claims.append(_claim(f"{name}: {text}", f"{psb:.1f}%, measured {estimate:.1f}%", holds))
    most = max(_beam_shares(study, (*SCENARIOS, *SITES, *study.traces, *study.deepsense)))
    middle = median(_beam_shares(study, (*SITES, *study.traces)))
    return [
        *claims,
        _claim("Never more beams than the window", f"at most {most:.2f} of them", most <= 1),
        _claim("Half of its beams at the median unseen site", f"{middle:.2f}", middle <= 0.5),
    ]


def _claim(text: str, finding: str, holds: bool) -> Claim:
    return Claim(text, finding, Verdict.HOLDS if holds else Verdict.FAILS)


def _beam_shares(study: TrackerStudy, names: Iterable[str]) -> list[float]:
    results = (study.results["window", name] for name in names)
    return [
        fmean(r["tracker"]["beams_per_slot"]) / fmean(r["window"]["beams_per_slot"])
        for r in results
    ]


def _row(scores: Scores) -> list[str]:
    """Each KPI's mean, with its 95% interval where there are several cells."""
    cells = []
    for name, (_, form) in _KPIS.items():
        values = scores.get(name, [])
        mean = Interval.of(values) if len(values) > 1 else next(iter(values), None)
        cells.append("" if mean is None else format(mean, form))
    return cells
