import numpy as np

from mdm.match.bars import Bar
from mdm.match.links import Links
from mdm.resolve.reviews import shortlisted


def kept(left, right, weight, arrivals=False, bar=Bar.NONE):
    left, right = np.array(left), np.array(right)
    edges = Links(left, right, np.array(weight, np.float32), np.full(len(left), bar, np.uint8), np.full(len(left), -1))
    return shortlisted(edges, (left, right), arrivals)


def test_a_family_is_listed_by_its_members_and_each_keeps_its_likeliest_partner():
    left, right = np.triu_indices(40, 1)
    weight = np.random.default_rng(0).random(len(left))
    chosen = kept(left, right, weight)
    assert chosen.sum() <= 3 * 40
    for entity in range(40):
        assert chosen[np.argmax(weight * ((left == entity) | (right == entity)))]


def test_an_entity_keeps_every_partner_that_has_no_other():
    assert kept([0] * 9, range(1, 10), range(9)).all()


def test_an_arriving_record_brings_its_three_likeliest_partners():
    assert kept(range(6), [9] * 6, [1, 5, 2, 6, 0, 4], arrivals=True).nonzero()[0].tolist() == [1, 3, 5]


def test_a_rule_gets_every_review_that_it_asks_for():
    assert kept(range(6), [9] * 6, range(6), arrivals=True, bar=Bar.REVIEW_RULE).all()
