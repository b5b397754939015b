"""The figures as Prometheus gauges. Every replica shows those of the whole pipeline."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pageline.api.figures import Figures

_MOST_RECIPES = 20


class Gauges(Collector):
    """Shows nothing until it has figures, so that a start never looks like a standstill."""

    figures: Figures | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        figures = self.figures
        if figures is None or figures.updated_at is None:
            return
        yield GaugeMetricFamily(
            "pageline_monitor_updated_timestamp_seconds",
            "The figures hold all that happened before this time.",
            figures.updated_at.timestamp(),
        )
        yield GaugeMetricFamily(
            "pageline_monitor_pages_per_minute",
            "Pages finished a minute, over five minutes.",
            figures.pages_per_minute,
        )
        stages = GaugeMetricFamily(
            "pageline_monitor_stage_seconds",
            "A task's mean time, over five minutes.",
            labels=["stage", "part"],
        )
        for stage in figures.stages:
            stages.add_metric([stage.stage.value, "wait"], stage.wait_seconds)
            stages.add_metric([stage.stage.value, "compute"], stage.compute_seconds)
        rejections = GaugeMetricFamily(
            "pageline_monitor_rejection_ratio",
            "The share of ended jobs that were rejected, over an hour.",
            labels=["recipe"],
        )
        for recipe in figures.recipes[:_MOST_RECIPES]:
            rejections.add_metric([recipe.recipe], recipe.rejection_ratio)
        burn = GaugeMetricFamily(
            "pageline_monitor_freshness_burn_rate",
            "The share of jobs that missed the freshness promise, over the share that may.",
            labels=["window"],
        )
        for window in figures.burn:
            burn.add_metric([window.window], window.rate or 0)
        yield from (stages, rejections, burn)
