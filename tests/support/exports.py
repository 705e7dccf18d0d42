"""An export as one frame."""

import polars as pl

from mdm.interfaces.export.tables import export_frames


def export_table(hub, what, **options):
    return pl.concat(export_frames(hub, what, **options))
