"""PromQL for the cells that the dashboard's variables select."""

from dataclasses import dataclass

SCOPE = 'explore=~"$explore", ran=~"$ran", cell=~"$cell"'
CELLS = f'source="$source", {SCOPE}'


@dataclass(frozen=True)
class Kpis:
    """Each KPI over `window`, for all selected cells or per group of the labels `by`."""

    window: str
    by: str = ""

    def psb_pct(self) -> str:
        """A real RAN cannot know the best beam, so there the policy's estimate stands in."""
        truth = self._ratio("beam_aligned_user_slots", "beam_user_slots")
        estimate = self._ratio("beam_psb_estimate", "beam_estimated_user_slots")
        return f"100 * ({truth} or {estimate})"

    def beams_per_slot(self) -> str:
        return self._ratio("beam_scanned_beams", "beam_user_slots")

    def aesr(self) -> str:
        return self._ratio("beam_effective_rate", "beam_slots")

    def feasible_pct(self) -> str:
        return self._status_pct("feasible")

    def unfair_pct(self) -> str:
        return self._status_pct("unfair")

    def overfair_pct(self) -> str:
        return self._status_pct("overfair")

    def cell_mbps(self) -> str:
        return f"1000 * {self._ratio('gpf_delivered_megabits', 'gpf_ttis')}"

    def p5_mbps(self) -> str:
        return self._ratio("gpf_p5_mbps_sum", "gpf_busy_ttis")

    def fallback_pct(self, task: str) -> str:
        sampled = {"beam": "beam_slots", "gpf": "gpf_ttis"}[task]
        slots = f"({self._rate(f'{task}_served_slots')} or {self._rate(sampled)})"
        return f"100 * {self._rate(f'{task}_fallback_slots')} / ({slots} > 0)"

    @property
    def _by(self) -> str:
        return f" by ({self.by})" if self.by else ""

    def _rate(self, counter: str) -> str:
        return f"sum{self._by} (rate(fairbeam_{counter}_total{{{CELLS}}}[{self.window}]))"

    def _ratio(self, counter: str, per: str) -> str:
        """With nothing to divide by there is no value, which is not the same as zero."""
        return f"{self._rate(counter)} / ({self._rate(per)} > 0)"

    def _status_pct(self, status: str) -> str:
        judged = " + ".join(self._rate(f"gpf_{s}_ttis") for s in ("feasible", "unfair", "overfair"))
        return f"100 * {self._rate(f'gpf_{status}_ttis')} / ({judged} > 0)"


def per_second(counter: str, by: str = "task") -> str:
    return f"sum by ({by}) (rate(fairbeam_{counter}_total[$__rate_interval]))"


def events(counter: str, by: str = "task", having: str = "") -> str:
    return f"sum by ({by}) (increase(fairbeam_{counter}_total{{{having}}}[$__rate_interval]))"


def quantile(share: float, histogram: str, task: str) -> str:
    buckets = f'rate(fairbeam_{histogram}_bucket{{task="{task}"}}[$__rate_interval])'
    return f"histogram_quantile({share}, sum by (le) ({buckets}))"


def per_cell(gauge: str) -> str:
    return f"max by (ran, cell) (fairbeam_{gauge}{{{CELLS}}})"
