"""Runs a grammar over a column: its rules see each distinct chunk and each distinct shape once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import numpy.typing as npt
import polars as pl

from mdm.standardize.distinct import distinct
from mdm.standardize.grammar import COMMA, Cut, Form, Grammar, Shape, prepare
from mdm.standardize.reader import spread
from mdm.standardize.text import MAX_LENGTH

Numbers = npt.NDArray[np.int32]

_BATCH_BYTES = 6_000_000
"""Text parsed at a time, which bounds the memory that its tokens take."""
_SAMPLE = 20_000


@dataclass(frozen=True)
class _Tokens:
    """The tokens of some texts, end to end."""

    words: pl.Series
    word_forms: Numbers
    forms: list[Form]
    sequence: Numbers
    """Positions in `words`."""
    starts: Numbers
    """Where each text starts in `sequence`, and where the last ends."""
    edges: Callable[[], Numbers]
    """Where each token of `sequence` starts and ends in its text, if the texts are ASCII. Not so for a comma."""

    def shapes(self, texts: Numbers) -> list[Shape]:
        starts, lengths = self.starts[texts], np.diff(self.starts)[texts]
        numbers = self.word_forms[self.sequence[np.repeat(starts, lengths) + _places(lengths)]]
        forms = [self.forms[number] for number in numbers.tolist()]
        return [tuple(forms[start:end]) for start, end in pairwise(_offsets(lengths).tolist())]


class ColumnGrammar(Grammar):
    """A grammar that also parses whole columns, which makes it a `Reader`."""

    def many(self, texts: pl.Series) -> pl.DataFrame:
        sample = texts.head(_SAMPLE)
        if sample.n_unique() > 0.85 * len(sample):
            return _parse_in_batches(self, texts.fill_null(""))
        values, positions = distinct(texts)
        return spread(_parse_in_batches(self, values), positions)


def cut_column(grammar: Grammar, texts: pl.Series, cuts: Callable[[Shape], Mapping[str, Cut]]) -> dict[str, pl.Series]:
    """Cuts ASCII texts into parts as they were typed, each as its shape says."""
    tokens = _tokenize(grammar, texts.str.to_lowercase())
    shape_of_text, examples = _shapes(tokens)
    by_shape, edges = list(map(cuts, tokens.shapes(examples))), np.append(0, tokens.edges())
    parts = {}
    for name in {name for shape in by_shape for name in shape}:
        cut = np.array([shape.get(name, (0, 0)) for shape in by_shape])[shape_of_text]
        start, end = edges[np.where(cut > 0, 2 * tokens.starts[:-1, None] + cut, 0)].T
        part = pl.lit(texts).str.slice(pl.Series(start), pl.Series(end - start))
        parts[name] = pl.select(pl.when(pl.Series(cut[:, 1] > 0)).then(part)).to_series()
    return parts


def _parse_in_batches(grammar: Grammar, texts: pl.Series) -> pl.DataFrame:
    if texts.is_empty():
        return pl.DataFrame()
    size = len(texts) // (int(texts.str.len_bytes().cast(pl.Int64).sum()) // _BATCH_BYTES + 1) + 1
    batches = [_parse(grammar, texts.slice(start, size)) for start in range(0, len(texts), size)]
    return pl.concat(batches, how="diagonal").drop("_row")


def _parse(grammar: Grammar, texts: pl.Series) -> pl.DataFrame:
    tokens = _tokenize(grammar, _prepared(texts))
    shape_of_text, examples = _shapes(tokens)
    lengths = np.diff(tokens.starts)[examples]
    places = _places(lengths)
    roles = [role for shape in tokens.shapes(examples) for role in grammar.roles(shape)]
    shapes, role_of_token = np.repeat(np.arange(len(examples)), lengths), np.array(roles, dtype=object)
    parts = {}
    for role in sorted(filter(None, set(roles))):
        of_role = np.flatnonzero(role_of_token == role)
        # For each of the role's words in turn: that word's place in each shape, or -1.
        turn = np.arange(len(of_role)) - np.searchsorted(shapes[of_role], shapes[of_role])
        turns = np.full((turn.max() + 1, len(examples)), -1, np.int32)
        turns[turn, shapes[of_role]] = places[of_role]
        parts[role] = _assemble(grammar, role, tokens, shape_of_text, turns)
    return pl.DataFrame({"_row": shape_of_text, **parts})


def _prepared(texts: pl.Series) -> pl.Series:
    unusual = (texts.str.contains(r"[^\x00-\x25\x27-\x7f]") | (texts.str.len_bytes() > MAX_LENGTH)).arg_true()
    lowered = texts.str.to_lowercase()
    if len(unusual):
        lowered.scatter(unusual, [prepare(text).lower() for text in texts.gather(unusual).to_list()])
    return lowered


def _tokenize(grammar: Grammar, texts: pl.Series) -> _Tokens:
    split = texts.str.split(" ")
    chunks, chunk_positions = distinct(split.explode())
    stems = chunks.str.strip_suffix(",")
    ordinary = stems.str.contains(f"^(?:{grammar.ordinary})$") & ~stems.is_in(list(grammar.lexicon.vocabulary))
    if grammar.respelt:
        ordinary &= ~stems.str.contains(grammar.respelt)

    # Each chunk has a word of its own, used if it is ordinary. A comma and the other chunks' words follow those.
    form_numbers = {COMMA: 0}
    stem_forms = _pattern_forms(grammar, stems, form_numbers)
    others = (~ordinary).arg_true().to_numpy()
    cut = [grammar.tokens(chunk) for chunk in chunks.gather(others).to_list()]
    more = [token for tokens in cut for token in tokens]
    more_forms = [form_numbers.setdefault(token.form, len(form_numbers)) for token in more]

    counts = 1 + chunks.str.ends_with(",").to_numpy().astype(np.int32)
    counts[others] = [len(tokens) for tokens in cut]
    firsts = _offsets(counts)
    is_ordinary = ordinary.to_numpy()
    table = np.full(firsts[-1], len(chunks), np.int32)
    table[firsts[:-1][is_ordinary]] = np.flatnonzero(is_ordinary)
    table[np.repeat(~is_ordinary, counts)] = len(chunks) + 1 + np.arange(len(more))

    positions = chunk_positions.to_numpy().view(np.int32)
    lengths = counts.take(positions)
    offsets = _offsets(lengths)
    slots = np.repeat(firsts.take(positions) - offsets[:-1], lengths)
    slots += np.arange(len(slots), dtype=np.int32)
    chunk_starts = _offsets(split.list.len().to_numpy().view(np.int32))

    def edges() -> Numbers:
        whole = np.column_stack([np.zeros(len(stems), np.int32), stems.str.len_bytes().to_numpy().view(np.int32)])
        within = np.concatenate([whole, np.array([(0, 0), *((span.start, span.end) for span in more)], np.int32)])
        ends = _offsets(chunks.str.len_bytes().to_numpy().view(np.int32).take(positions) + 1)
        starts = ends[:-1] - np.repeat(ends.take(chunk_starts[:-1]), np.diff(chunk_starts))
        found: Numbers = within[table.take(slots)] + np.repeat(starts, lengths)[:, None]
        return found

    return _Tokens(
        words=pl.concat([stems, pl.Series([",", *(token.text for token in more)], dtype=pl.String)], rechunk=True),
        word_forms=np.concatenate([stem_forms, np.array([0, *more_forms], np.int32)]),
        forms=list(form_numbers),
        sequence=table.take(slots),
        starts=offsets.take(chunk_starts),
        edges=edges,
    )


def _offsets(counts: Numbers) -> Numbers:
    offsets = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def _places(counts: Numbers) -> Numbers:
    """0, 1, 2 and so on, starting again for each count."""
    offsets = _offsets(counts)
    return np.arange(offsets[-1], dtype=np.int32) - np.repeat(offsets[:-1], counts)


def _pattern_forms(grammar: Grammar, words: pl.Series, form_numbers: dict[Form, int]) -> Numbers:
    """The form that each word has if no list holds it."""
    patterns = grammar.lexicon.patterns
    bits = np.zeros(len(words), np.int32)
    for bit, pattern in enumerate(patterns.values()):
        bits |= words.str.contains(f"^(?:{pattern})$").to_numpy().astype(np.int32) << bit
    numbers = np.zeros(1 << len(patterns), np.int32)
    for present in np.flatnonzero(np.bincount(bits)).tolist():
        form = Form(frozenset(tag for bit, tag in enumerate(patterns) if present >> bit & 1))
        numbers[present] = form_numbers.setdefault(form, len(form_numbers))
    return numbers.take(bits)


def _shapes(tokens: _Tokens) -> tuple[Numbers, Numbers]:
    """Each text's shape as a number, and one text of each shape."""
    # Walks a trie of the shapes, one level for all texts at a time.
    starts, lengths = tokens.starts[:-1], np.diff(tokens.starts)
    forms = tokens.word_forms.take(tokens.sequence)
    node = np.zeros(len(starts), np.int32)
    rows = np.flatnonzero(lengths)
    level = np.zeros(len(rows), np.int32)
    nodes, depth = 1, 0
    while len(rows):
        level, count = _renumber(level * len(tokens.forms) + forms.take(starts.take(rows) + depth))
        node[rows] = level + nodes
        nodes += count
        depth += 1
        longer = lengths.take(rows) > depth
        rows, level = rows[longer], level[longer]
    shape_of_text, count = _renumber(node)
    examples = np.empty(count, np.int32)
    examples[shape_of_text] = np.arange(len(starts), dtype=np.int32)
    return shape_of_text, examples


def _renumber(keys: Numbers) -> tuple[Numbers, int]:
    """Numbers the distinct keys from 0, and counts them."""
    if keys.max() > 8 * len(keys):
        present, numbers = np.unique(keys, return_inverse=True)
        return numbers.astype(np.int32), len(present)
    used = np.zeros(keys.max() + 1, np.bool_)
    used[keys] = True
    ranks = np.cumsum(used, dtype=np.int32)
    return ranks.take(keys) - 1, int(ranks[-1])


def _assemble(grammar: Grammar, role: str, tokens: _Tokens, shape_of_text: Numbers, turns: Numbers) -> pl.Series:
    """Joins each text's words of one role."""
    words = tokens.words.replace(dict(spelt)) if (spelt := grammar.spellings.get(role)) else tokens.words
    separator = "" if role in grammar.unspaced else " "
    pool = pl.concat([words, pl.Series([None], dtype=pl.String)])
    chosen = np.full(len(shape_of_text), len(words), np.uint32)
    rows = np.arange(len(shape_of_text), dtype=np.int32)
    for turn, places in enumerate(turns):
        place = places.take(shape_of_text.take(rows) if turn else shape_of_text)
        has_word = np.flatnonzero(place >= 0)
        rows = rows.take(has_word)
        word = tokens.sequence.take(tokens.starts.take(rows) + place.take(has_word))
        if turn == 0:
            chosen[rows] = word
        else:
            joined = pool.gather(chosen.take(rows)) + separator + words.gather(word.view(np.uint32))
            chosen[rows] = len(pool) + np.arange(len(rows))
            pool = pl.concat([pool, joined])
    if synonyms := grammar.synonyms.get(role):
        pool = pool.replace(dict(synonyms))
    return pool.rechunk().gather(chosen)
