"""`python -m tools.reference [FOLDER]`."""

import sys
from pathlib import Path

from mdm.model.settings import Settings


def main(folder: Path) -> None:
    # Before any section is imported. The product leaves this off, as it parses each class's source.
    Settings.model_config["use_attribute_docstrings"] = True
    from tools.reference import commands, routes, settings

    for name, module in (("configuration", settings), ("commands", commands), ("api", routes)):
        text = "\n\n".join(["<!-- Generated from the code by `make docs`. -->", *filter(None, module.blocks())])
        (folder / f"{name}.md").write_text(f"{text}\n", encoding="utf-8")


main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "docs" / "reference")
