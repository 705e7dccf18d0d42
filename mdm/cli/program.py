"""What the `mdm` command does beyond Typer: its help is in sections, and `--hub` may stand anywhere."""

from collections import defaultdict
from typing import Any

from typer.core import TyperGroup


class Program(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for place, word in enumerate(args[: args.index("--")] if "--" in args else args):
            end = place + (1 if "=" in word else 2)
            if word.partition("=")[0] == "--hub" and end <= len(args):
                return super().parse_args(ctx, [*args[place:end], *args[:place], *args[end:]])
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for name, command in self.commands.items():
            sections[vars(command)["rich_help_panel"]].append((name.ljust(12), command.help))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)
