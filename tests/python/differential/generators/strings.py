"""The operators on text."""

import itertools

import numpy as np

from differential import generator
from differential.elements import STRING, WORDS


def texts(case, shape, alphabet, longest=7):
    def one():
        return "".join(case.random.choices(alphabet, k=case.integer(0, longest)))

    return np.array([one() for _ in range(np.prod(shape, dtype=int))], object).reshape(shape)


@generator("StringConcat")
def concat(case):
    shape = case.shape(max_rank=3)
    case.node(*(case.input(STRING, case.broadcastable(shape)) for _ in range(2)))


@generator("StringSplit")
def split(case):
    delimiter = case.pick(None, "", " ", "-", "--", "é")
    limit = case.pick(None, None, 0, 1, 2)
    x = texts(case, case.shape(max_rank=2), "ab  --é")
    if delimiter and (x == "").any():
        case.distrust("onnxruntime", "it finds no part in an empty string, but two in a delimiter")
    case.node(case.given(x), delimiter=delimiter, maxsplit=limit, outputs=2)


def pattern(case, depth=0):
    def atom():
        if depth < 2 and case.chance(0.25):
            return f"{case.pick('(', '(?:', '(?i:')}{pattern(case, depth + 1)})"
        return case.pick("a", "b", "é", "A", ".", "[ab]", "[^a]", r"\d", r"\w", r"\S", r"\pL")

    def branch():
        repeats = ["", "", "*", "*", "+", "?", "{2}", "{0,2}", "*?"]
        atoms = [atom() + case.pick(*repeats) for _ in range(case.integer(0, 3))]
        return case.pick("", "", "", "^", r"\b") + "".join(atoms) + case.pick("", "", "", "$")

    return "|".join(branch() for _ in range(case.pick(1, 1, 2)))


@generator("RegexFullMatch", weight=2)
def regex(case):
    case.distrust("reference", "its syntax is Python's, not RE2's")
    x = texts(case, [*case.shape(max_rank=1), 20], "aaabbAéÉ1 \n", longest=4)
    case.node(case.given(x), pattern=pattern(case))


@generator("StringNormalizer")
def normalizer(case):
    case.distrust("reference", "it strips accents and looks for stop words inside strings")
    words = [*WORDS, "É", "Ωμέγα", "ΩΜΈΓΑ", "straße", "ǅ", "Я"]
    x = case.numbers.choice(words, [*case.pick([], [1]), case.size(empty=False)])
    case.node(
        case.given(x),
        stopwords=case.maybe(case.random.sample(words, case.integer(1, 12))),
        case_change_action=case.pick(None, "NONE", "LOWER", "UPPER"),
        is_case_sensitive=case.flag(),
        locale="C.UTF-8",
    )


@generator("TfIdfVectorizer", weight=2)
def ngrams(case):
    dtype = case.type("T")
    tokens = ["a", "b", "cd"] if dtype == STRING else [0, 1, -7]
    longest = case.integer(1, 3)
    pool, starts, count = [], [], 0
    for length in range(1, longest + 1):
        every = list(itertools.product(tokens, repeat=length))
        chosen = case.random.sample(every, case.integer(length == longest, min(len(every), 8)))
        starts.append(len(pool))
        pool += itertools.chain(*chosen)
        count += len(chosen)
    shape = [*case.shape(max_rank=1, empty=False), case.size()]
    most = case.integer(1, longest)
    case.node(
        case.given(case.numbers.choice([*tokens, tokens[1] * 2], shape), dtype),
        mode=case.pick("TF", "IDF", "TFIDF"),
        min_gram_length=case.integer(1, most),
        max_gram_length=most,
        max_skip_count=case.integer(0, 3),
        ngram_counts=starts,
        ngram_indexes=case.random.sample(range(count), count),
        weights=case.maybe([case.real(0, 2) for _ in range(count)]),
        **{"pool_strings" if dtype == STRING else "pool_int64s": pool},
    )
