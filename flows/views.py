"""Exporting named views."""

from pathlib import Path

from mdm.flows.operated import hub_flow
from mdm.tasks.views import export_view

from mdm.interfaces.views.exporting import exported_views
from mdm.services.hub import Hub


@hub_flow("export-views", lambda hub, views: f"export {', '.join(views or ['views'])} of {hub.name}")
def export_views(hub: Path, views: list[str] | None = None) -> dict[str, int]:
    """Replaces each view's files in the hub's folder `view-exports`.

    Args:
        hub: The folder that holds mdm.yaml.
        views: By default, all that have the setting `export`.
    """
    names = exported_views(Hub.open(hub), views or ())
    states = {name: export_view(hub, name, return_state=True) for name in names}  # One failure stops no other.
    return {name: state.result() for name, state in states.items()}
