"""Each tuning stage alone. They load nothing, and may run beside anything."""

from pathlib import Path

from mdm.flows.operated import hub_flow
from mdm.tasks import tuning as tasks


@hub_flow("profile", "profile {hub.name}")
def profile(hub: Path) -> None:
    """Profiles every source, and writes reports/profile.html.

    Args:
        hub: The folder that holds mdm.yaml.
    """
    tasks.profile(hub)


@hub_flow("cleanse", "cleanse {hub.name}")
def cleanse(hub: Path) -> None:
    """Tries the cleansing rules on every source, and writes reports/cleanse.html.

    Args:
        hub: The folder that holds mdm.yaml.
    """
    tasks.cleanse(hub)


@hub_flow("analyze", "analyze {hub.name}")
def analyze(hub: Path, sample: int = 0, truth: str = "") -> None:
    """Tries the matching rules on the sources, and writes reports/analyze.html.

    Args:
        hub: The folder that holds mdm.yaml.
        sample: Match about this many records. 0 takes them all.
        truth: A file in the hub with the columns local_id and entity. It adds precision and recall.
    """
    tasks.analyze(hub, sample, truth)
