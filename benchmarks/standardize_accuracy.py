"""Scores the address and name parsers on labelled rows.

python benchmarks/standardize_accuracy.py DATA/parsing [--errors]
"""

import argparse
import csv
import re
from collections import Counter
from functools import cache
from pathlib import Path

from mdm.standardize import ValueStandardizer
from mdm.standardize.country_formats import language_files

SETS = (
    ("addresses.csv", "address", ("house_number", "street", "postcode")),
    ("world_addresses.csv", "address", ("house_number", "street", "postcode")),
    ("person_names.csv", "person-name", ("given", "family")),
)


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def groups_of(kind: str, locale: str, number: int) -> list[str]:
    if kind != "address" or locale in ("us", "gb", "fr", "au"):
        return [kind if kind != "address" else "address, us" if locale == "us" else "address, gb fr au"]
    groups = ["address, world", f"address, world, {locale}"]
    groups += ["address, world, every second row"] * (number % 2)
    return groups + ["address, world, no list of its language"] * (language_files(locale) == ["unlisted"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--errors", action="store_true", help="list the misses")
    arguments = parser.parse_args()
    standardizer = cache(ValueStandardizer)
    for name, kind, parts in SETS:
        right, total = Counter[str](), Counter[str]()
        with (arguments.folder / name).open(encoding="utf-8", newline="") as file:
            for number, row in enumerate(csv.DictReader(file)):
                locale = row.get("locale", "us")
                found = standardizer(kind, locale).one(row["text"]).parts
                is_right = all(letters(found.get(part, "")) == letters(row[part]) for part in parts)
                for group in groups_of(kind, locale, number):
                    total[group] += 1
                    right[group] += is_right
                if arguments.errors and not is_right:
                    print(list(row.values()), found)
        for label, count in sorted(total.items()):
            print(f"{label}: {right[label]} of {count}, {right[label] / count:.1%}")


if __name__ == "__main__":
    main()
