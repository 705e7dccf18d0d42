"""Survivorship rules that a hub brings."""

from collections.abc import Sequence

from mdm.model.errors import ConfigError
from mdm.model.plugins import failure_of, load_plugin
from mdm.survive.rules import Candidate


def plugin_scores(name: str, candidates: Sequence[Candidate]) -> list[int]:
    """A plug-in returns the candidate to keep, or None to leave the choice to the next rule."""
    choose = load_plugin("survivorship", name.removeprefix("plugin:"))
    try:
        chosen = choose(list(candidates))
    except Exception as error:
        raise ConfigError(f"The survivorship plug-in '{name}' raised {failure_of(error)}.") from None
    scores = [int(candidate is chosen) for candidate in candidates]
    if chosen is not None and not any(scores):
        raise ConfigError(f"The survivorship plug-in '{name}' must return one of its candidates, or None.")
    return scores
