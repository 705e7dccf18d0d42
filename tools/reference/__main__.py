"""`python -m tools.reference [FOLDER]`."""

import sys
from pathlib import Path

from mdm.model.settings import Settings
from tools.reference.markdown import link


def main(folder: Path) -> None:
    # Before any section is imported. The product leaves this off, as it parses each class's source.
    Settings.model_config["use_attribute_docstrings"] = True
    from tools.reference import catalogues, commands, routes, settings

    pages = {
        "configuration": (settings.blocks(), [*catalogues.of_settings()]),
        "commands": (commands.blocks(), [*catalogues.of_commands()]),
        "api": (routes.blocks(), [*catalogues.of_routes()]),
    }
    for name, ((title, introduction, *body), ending) in pages.items():
        headings = (block.removeprefix("## ") for block in ending if block.startswith("## "))
        contents = "At the end: " + " · ".join(f"[{heading}]({link(heading)})" for heading in headings)
        blocks = [title, introduction, contents, *body, *ending]
        text = "\n\n".join(["<!-- Generated from the code by `make docs`. -->", *filter(None, blocks)])
        (folder / f"{name}.md").write_text(f"{text}\n", encoding="utf-8")


main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "docs" / "reference")
