"""Vectors in kernels, against NumPy."""

import numba
import numpy as np

from toolkit.runtime import simd


def awkward_pairs():
    random = np.random.default_rng(0)
    values = [0.0, -0.0, 1.0, 2.0, -2.5, 1e-300, 1e300, np.inf, -np.inf, np.nan]
    return random.choice(values, (50, 2, simd.WIDTH))


def test_arithmetic_is_numpys_and_numbers_are_broadcast():
    def formulas(x, y):
        total = x + y
        total -= 1
        total *= y
        total /= 3.0
        total += x
        return x + y, x - y, x * y, x / y, 2 - x, 1.5 / x, x * 3, abs(x), total

    compiled = numba.njit(formulas)

    @numba.njit
    def calculate(x, y):
        results = np.empty((9, simd.WIDTH))
        for index, vector in enumerate(compiled(simd.load(x), simd.load(y))):
            simd.store(results[index], vector)
        return results

    with np.errstate(all="ignore"):
        for x, y in awkward_pairs():
            np.testing.assert_array_equal(calculate(x, y), formulas(x, y))


def test_comparisons_are_numpys():
    def comparisons(x, y):
        return x < y, x <= y, x > y, x >= y, x == y, x != y, x < 1, np.inf > x

    compiled = numba.njit(comparisons)

    @numba.njit
    def bitmasks(x, y):
        return [simd.bitmask(mask) for mask in compiled(simd.load(x), simd.load(y))]

    for x, y in awkward_pairs():
        assert bitmasks(x, y) == [mask @ 2 ** np.arange(simd.WIDTH) for mask in comparisons(x, y)]


def test_where_is_numpys_and_the_extremes_are_pythons():
    @numba.njit
    def choose(x, y):
        results = np.empty((3, simd.WIDTH))
        simd.store(results[0], simd.where(simd.load(x) > 0, simd.load(y), 7))
        simd.store(results[1], simd.minimum(simd.load(x), simd.load(y)))
        simd.store(results[2], simd.maximum(simd.load(x), simd.load(y)))
        return results

    for x, y in awkward_pairs():
        expected = [np.where(x > 0, y, 7), list(map(min, x, y)), list(map(max, x, y))]
        np.testing.assert_array_equal(choose(x, y), expected)


def test_the_power_of_a_vector_is_numpys():
    @numba.njit
    def powers(x, exponent):
        result = np.empty(simd.WIDTH)
        simd.store(result, simd.power(simd.load(x), exponent))
        return result

    random = np.random.default_rng(0)
    for exponent in np.geomspace(0.01, 1e6, 200):
        x = np.r_[1, random.random(15), 10 ** random.uniform(-300, 0, 16)]
        np.testing.assert_allclose(powers(x, exponent), x**exponent, rtol=1e-12, atol=2e-150)


def test_the_logarithm_of_a_vector_is_numpys():
    @numba.njit
    def logs(x):
        simd.store(x, simd.log(simd.load(x)))

    for x in 10 ** np.random.default_rng(0).uniform(-8, 12, (100, simd.WIDTH)):
        expected = np.log(x)
        logs(x)
        np.testing.assert_allclose(x, expected, rtol=1e-14)


def test_running_sums_and_the_exponential_are_numpys():
    @numba.njit
    def calculate(x):
        results = np.empty((2, simd.WIDTH))
        simd.prefetch(x)
        simd.store(results[0], simd.cumsum(simd.load(x)))
        simd.store(results[1], simd.exp(simd.load(x)))
        return results, simd.last(simd.load(x)), simd.total(simd.load(x))

    for x in np.random.default_rng(0).integers(-1600, 1600, (50, simd.WIDTH)) / 4:
        (sums, exponentials), last, total = calculate(x)
        np.testing.assert_array_equal(sums, x.cumsum())
        np.testing.assert_allclose(exponentials, np.exp(x.clip(-300, 300)), rtol=1e-13)
        assert last == x[-1]
        assert total == x.sum()
