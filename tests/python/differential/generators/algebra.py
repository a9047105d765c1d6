"""Einsum, determinants, running totals and Fourier transforms."""

import numpy as np

from differential import generator
from differential.elements import is_float, onnx_type


def wide(value):
    return value.array.astype(np.float64 if is_float(value.dtype) else np.int64)


def expect_rounded(case, result, dtype):
    """The oracles round after every step, which long sums of narrow floats do not survive."""
    with np.errstate(over="ignore"):
        case.expect(np.asarray(result).astype(dtype))


@generator("Einsum", weight=3)
def einsum(case):
    dtype = case.type()
    sizes = {letter: min(case.size(), 4) for letter in case.random.sample("abcijkzAZ", 5)}
    batch = case.maybe(case.shape(max_rank=2), 0.3)
    terms, inputs = [], []
    for _ in range(case.pick(1, 2, 2, 2, 3, 4)):
        term = case.random.choices(list(sizes), k=case.integer(0, 3))
        own = {letter: 1 if case.chance(0.05) else size for letter, size in sizes.items()}
        shape = [own[letter] for letter in term]
        if batch is not None and case.chance(0.8):
            at = case.integer(0, len(term))
            term.insert(at, "...")
            shape[at:at] = [1 if case.chance(0.2) else size for size in batch]
        terms.append("".join(term))
        inputs.append(case.input(dtype, shape, special=False))
    equation = case.pick(",", ", ").join(terms)
    if case.chance(0.75):
        letters = [letter for letter in sizes if letter in equation and case.chance()]
        if "..." in equation:
            letters.insert(case.integer(0, len(letters)), "...")
        equation += case.pick("->", " -> ") + "".join(letters)
    case.node(*inputs, equation=equation)
    expect_rounded(case, np.einsum(equation, *map(wide, inputs)), dtype)


@generator("Det")
def determinant(case):
    order = case.size()
    x = case.input(case.type(), [*case.shape(max_rank=2), order, order], special=False)
    case.node(x)
    expect_rounded(case, np.linalg.det(wide(x)), x.dtype)


@generator("CumSum", "CumProd")
def running_total(case):
    x = case.input(case.type(), case.shape(min_rank=1))
    axis, exclusive, reverse = case.axis(x.rank), case.flag(), case.flag()
    case.node(x, case.given(axis, case.type("T2")), exclusive=exclusive, reverse=reverse)
    function = np.add if case.op == "CumSum" else np.multiply
    order = slice(None, None, -1 if reverse else 1)
    lines = np.moveaxis(wide(x), axis, 0)[order]
    if exclusive:
        lines = np.concatenate([np.full_like(lines[:1], function.identity), lines[:-1]])
    with np.errstate(invalid="ignore"):
        expect_rounded(case, np.moveaxis(function.accumulate(lines)[order], 0, axis), x.dtype)


@generator("LogCumSumExp")
def running_log_sum_exp(case):
    x = case.input(case.type(), case.shape(min_rank=1), *case.pick((), (-900, 900)))
    case.node(x, axis=case.maybe(case.axis(x.rank)))


def as_complex(signal):
    parts = wide(signal)
    return parts[..., 0] + 1j * parts[..., 1] if signal.shape[-1] == 2 else parts[..., 0]


def as_parts(spectrum):
    return np.stack([spectrum.real, spectrum.imag], -1)


@generator("DFT", weight=2)
def fourier(case):
    inverse, one_sided = case.flag(), case.flag()
    parts = (2 if inverse else 1) if one_sided else case.integer(1, 2)
    shape = case.shape(min_rank=2, max_rank=3)
    axis = case.maybe(case.integer(0, len(shape) - 1))
    along = axis if axis is not None else 1 if case.has("axis") else len(shape) - 1
    shape[along] = case.integer(2, 40)
    x = case.input(case.type("T1"), [*shape, parts], special=False)
    length = case.maybe(case.integer(1, 50), 0.5)
    inputs = [x, case.given(length, case.type("T2"))]
    axis = None if axis is None else case.spell_axis(axis, x.rank)
    if case.has("axis"):
        case.node(*inputs, axis=axis, inverse=inverse, onesided=one_sided)
    else:
        case.node(*inputs, case.ints(axis), inverse=inverse, onesided=one_sided)
    if one_sided and inverse:
        result = np.fft.irfft(as_complex(x), length, along)[..., None]
    else:
        transform = np.fft.ifft if inverse else np.fft.rfft if one_sided else np.fft.fft
        result = as_parts(transform(as_complex(x), length, along))
    expect_rounded(case, result, x.dtype)


@generator("STFT")
def short_time_fourier(case):
    dtype, integer, one_sided = case.type("T1"), case.type("T2"), case.flag()
    parts = case.integer(1, 2) if one_sided == 0 else 1
    signal = case.input(dtype, [case.size(), case.integer(1, 60), parts], special=False)
    step, length = case.integer(1, 9), case.integer(1, signal.shape[1])
    window = case.input(dtype, [length], 0, 1) if case.chance() else None
    given = case.maybe(length)
    if not window and not given:
        length = signal.shape[1]
    case.node(
        signal, case.given(step, integer), window, case.given(given, integer), onesided=one_sided
    )
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal), length, 1)[:, ::step]
    transform = np.fft.fft if one_sided == 0 else np.fft.rfft
    expect_rounded(case, as_parts(transform(frames * (wide(window) if window else 1))), dtype)


def weight_type(case, variable):
    """A weight that is 1 but for rounding may become the integer 0."""
    case.integer_slack = 1
    return case.maybe(onnx_type(case.type(variable)))


@generator("BlackmanWindow", "HammingWindow", "HannWindow")
def window(case):
    options = case.optional(alpha=case.real(0.5, 1), beta=case.real(0, 0.5), periodic=case.flag())
    size = case.given(case.integer(2, 40), case.type("T1"))
    case.node(size, output_datatype=weight_type(case, "T2"), **options)


@generator("MelWeightMatrix")
def mel_weights(case):
    integer, real = case.type("T1"), case.type("T2", where=lambda dtype: dtype.itemsize > 2)
    rate = case.pick(8000, 16000, 44100)
    sizes = [case.integer(1, 20), case.integer(8, 100), rate]
    edges = [case.pick(0, case.real(20, 500)), case.real(1000, rate / 2 - 1)]
    inputs = [case.given(n, integer) for n in sizes] + [case.given(f, real) for f in edges]
    case.node(*inputs, output_datatype=weight_type(case, "T3"))
