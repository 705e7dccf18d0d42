"""Writes a catalogue of invented products in ranges of variants, some listed twice, with its truth.

python tests/support/catalogue.py FOLDER [--products 24000] [--duplicates 0.1] [--seed 1]
"""

import argparse
import csv
import random
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple


def listed(text):
    return text.split(",")


SYLLABLES = listed("bar,cor,del,fen,gal,har,jun,kel,lor,mar,nor,oak,pel,quin,ros,sel,tor,ul,ven,wil")
ENDINGS = listed("a,o,ex,ia,wood,field,ton,line,well,craft")
CLOTHES = listed("T-Shirt,Hoodie,Rain Jacket,Polo Shirt,Running Shorts,Cardigan,Fleece Vest,Chino Trousers")
LIQUIDS = listed("Hand Wash,Shampoo,Body Lotion,Floor Cleaner,Fabric Softener,Shower Gel,Room Spray")
DEVICES = listed("Coffee Maker,Hedge Trimmer,Monitor,Router,Soundbar,Blender,Cordless Drill,Tablet,Air Fryer")
HARDWARE = listed("Wood Screws,Picture Frame,Storage Box,Door Mat,Shelf Board,Stock Pot,Desk Lamp")
ADJECTIVES = listed("Classic,Organic,Compact,Everyday,Heritage,Urban,Gentle,Rugged,Smart,Essential,Nordic,Coastal")
COLOURS = listed("Black,White,Red,Blue,Green,Grey,Navy,Sand,Olive,Coral,Sky Blue,Dark Green")
SIZES = listed("XS,S,M,L,XL,XXL")
SCENTS = listed("Lavender,Lemon,Mint,Coconut,Vanilla,Rose,Sea Salt,Green Tea,Almond")
VOLUMES = listed("100 ml,250 ml,500 ml,750 ml,1 l,1.5 l,5 l")
EXTRAS = listed(",Pro,Plus,Mini,Max,II,with Stand,Spare Cover,Travel Kit")
PRAISE = listed(
    "durable,lightweight,easy,to,clean,designed,for,daily,use,made,from,recycled,materials,tested,to,last,ideal,for,"
    "home,office,and,travel,backed,by,our,warranty,soft,finish,modern,look,trusted,quality,fits,most,needs"
)
SHORT_FORMS = {"Black": "Blk", "White": "Wht", "Grey": "Gray", "Cordless": "Cordl.", "Jacket": "Jkt", "Pack": "Pk"}


class Product(NamedTuple):
    title: str
    brand: str
    colour: str
    size: str
    description: str
    price: float


def invented_name(rng: random.Random) -> str:
    return "".join([*rng.sample(SYLLABLES, 2), rng.choice(ENDINGS)]).title()


def variants(rng: random.Random) -> tuple[str, list[tuple[str, str, str]]]:
    """A kind of product, and for each variant the end of its title, its colour column and its size column."""

    def some(choices: list[str], most: int) -> list[str]:
        return rng.sample(choices, rng.randint(1, most))

    series = "".join(rng.sample("ABCDHKMPRSTX", 2))
    numbers = [f"{series}-{number}" for number in rng.sample(range(100, 990, 10), rng.randint(1, 5))]
    sides = [f"{a} x {b} cm" for a, b in product(some(["10", "20", "30"], 3), some(["20", "30", "40"], 3))]
    kinds, first, second = rng.choice(
        [
            (CLOTHES, some(COLOURS, 5), some(SIZES, 6)),
            (LIQUIDS, some(SCENTS, 4), some(VOLUMES, 4)),
            (DEVICES, numbers, [""]),
            (DEVICES, [numbers[0] + suffix for suffix in some(["", "B", "W", "S", "X"], 4)], [""]),
            (DEVICES, some(EXTRAS, 4), some(["64 GB", "128 GB", "256 GB"], 3)),
            (HARDWARE, sides, some(["", "2 Pack", "10 Pack"], 3)),
            (HARDWARE, some(EXTRAS, 3), [""]),
        ]
    )
    in_columns = kinds is CLOTHES and rng.random() < 0.3
    return rng.choice(kinds), [("", a, b) if in_columns else (f"{a} {b}", "", "") for a, b in product(first, second)]


def products(rng: random.Random, brands: list[str]) -> Iterator[Product]:
    ranges = set()
    while True:
        brand, line, (kind, ends) = rng.choice(brands), invented_name(rng), variants(rng)
        if (brand, line) in ranges:
            continue
        ranges.add((brand, line))
        name = f"{brand} {line} {rng.choice(ADJECTIVES)} {kind}"
        description, price = f"The {line} {kind}: {' '.join(rng.sample(PRAISE, 18))}.", rng.randint(4, 300)
        for end, colour, size in ends:
            title = " ".join(f"{name} {end}".split())
            yield Product(title, brand, colour, size, description, price + rng.choice([0, 0, 0, 2, 5]) - 0.01)


def listed_again(rng: random.Random, first: Product) -> Product:
    """As another clerk would enter it."""
    words = first.title.split()
    for change in rng.sample(range(7), rng.randint(1, 2)):
        if change == 0:
            words = [SHORT_FORMS.get(word, word) for word in words]
        elif change == 1:
            words = [word for word in words if word != first.brand]
        elif change == 2:
            words = words[1:] + words[:1]
        elif change == 3:
            place = rng.choice([place for place, word in enumerate(words) if word.isalpha() and len(word) > 4])
            letter = rng.randrange(1, len(words[place]))
            words[place] = words[place][:letter] + words[place][letter + 1 :]
        elif change == 4:
            words = " ".join(words).replace(" ml", "ml").replace(" GB", "GB").replace("-", "").split()
        elif change == 5:
            words.append(rng.choice(["New", "(Sale)", "Genuine"]))
    price = round(first.price * rng.choice([1, 1, 0.9, 1.03, 1.15]), 2)
    title = " ".join(words)
    return first._replace(
        title=rng.choice([title, title.upper()]), description=rng.choice([first.description, ""]), price=price
    )


def write_catalogue(folder: Path, count: int, duplicates: float, seed: int) -> None:
    """`duplicates` is the share of the `count` rows that repeat a product."""
    rng = random.Random(seed)
    brands = [invented_name(rng) for _ in range(count // 200 + 3)]
    rows = list(enumerate(islice(products(rng, brands), count - int(count * duplicates))))
    rows += [(entity, listed_again(rng, first)) for entity, first in rng.choices(rows, k=count - len(rows))]
    rng.shuffle(rows)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "products.csv").open("w", newline="") as file, (folder / "truth.csv").open("w", newline="") as truth:
        csv.writer(file).writerows([("id", *Product._fields), *((f"P{n}", *row) for n, (_, row) in enumerate(rows))])
        csv.writer(truth).writerows([("id", "entity"), *((f"P{n}", entity) for n, (entity, _) in enumerate(rows))])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--products", type=int, default=24_000)
    parser.add_argument("--duplicates", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    write_catalogue(given.folder, given.products, given.duplicates, given.seed)
