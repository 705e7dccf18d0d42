"""Different people who arrive with one made-up value."""

from itertools import islice
from random import Random

from mdm.sample.people import Town


def strangers(count, seed=5):
    """No two have one home or one whole name, though many share a given or a family name."""
    homes = {person.home: person for person in islice(Town(Random(seed)).people(), 4 * count)}
    return list({(person.given, person.family): person for person in homes.values()}.values())[:count]
