"""Appendix B and Lemmas 3.4, 3.6 and 3.7. The target has p coordinates and the nuisance q."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.linalg import eigvalsh, inv

from calming.claims.appendix.search import Bench, block_diagonal, identity, searched, square
from calming.claims.findings import FORMS, Hypothesis, Row, at_most
from calming.claims.registry import claim
from calming.experiments.search import Search
from calming.theory.expansions import apply
from calming.theory.information import operator_norm, power, relative_eigenvalues, schur_complement
from calming.theory.instances import Coordinates


def _largest(matrix: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The least c with matrix ≤ c·reference."""
    return relative_eigenvalues(matrix, reference)[:, -1]


def _definite(information: np.ndarray) -> Hypothesis:
    return Hypothesis("F > 0: −λ_min(F) < 0", -eigvalsh(information)[:, 0], 0)


class _Blocks:
    """The blocks of F for (θ, η), and its two Schur complements."""

    def __init__(self, matrix: np.ndarray, p: int) -> None:
        self.target, self.cross = matrix[:, :p, :p], matrix[:, :p, p:]
        self.nuisance = matrix[:, p:, p:]
        self.target_schur = schur_complement(matrix, p)
        swapped = np.roll(matrix, -p, axis=(1, 2))
        self.nuisance_schur = schur_complement(swapped, matrix.shape[1] - p)
        self.on_nuisance = self.cross @ inv(self.nuisance)
        self.on_target = inv(self.target) @ self.cross

    @property
    def correlation(self) -> np.ndarray:
        """The least ρ of (B.5)."""
        return np.sqrt(_largest(self.on_nuisance @ self.cross.mT, self.target))

    def target_parts(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two expressions (B.4) for (F⁻¹w)_θ."""
        theta, eta = np.split(vector, [self.target.shape[1]], axis=1)
        solve = inv(self.target_schur)
        return (
            apply(solve, theta - apply(self.on_nuisance, eta)),
            apply(solve, theta) - apply(self.on_target @ inv(self.nuisance_schur), eta),
        )


def _matrix_and_vector(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    return {"information": source.definite(p + q, 0.1, 10), "vector": source.uniform(-1, 1, p + q)}


@claim("lem-B.1", Search)
@searched("lem-B.1", _matrix_and_vector)
def block_inverse(bench: Bench, information: np.ndarray, vector: np.ndarray) -> Iterator[Row]:
    p, f, inverse = bench.p, _Blocks(information, bench.p), inv(information)
    theta, eta = vector[:, :p], vector[:, p:]
    first, second = inv(f.target_schur), inv(f.nuisance_schur)
    corner, other = -first @ f.on_nuisance, -f.on_target @ second
    inverses = (
        np.block([[first, corner], [corner.mT, inv(f.nuisance) - f.on_nuisance.mT @ corner]]),
        np.block([[inv(f.target) - other @ f.on_target.mT, other], [other.mT, second]]),
    )
    whole, explained = square(information, vector), apply(f.on_nuisance.mT, theta)
    split = square(f.target_schur, theta) + square(f.nuisance, eta + explained)
    efficient = theta - apply(f.on_nuisance, eta)
    inverse_split = square(first, efficient) + square(inv(f.nuisance), eta)
    solved = apply(inverse, vector)[:, None, :p]
    rho, diagonal = f.correlation, block_diagonal(f.target, f.nuisance)
    spectrum = relative_eigenvalues(information, diagonal)
    kept = relative_eigenvalues(block_diagonal(f.target_schur, f.nuisance_schur), diagonal)
    hypotheses = _definite(information), Hypothesis("ρ < 1", rho, 1)
    judge = bench.judge("printed", *hypotheses)
    yield identity(judge, "inverse", inverse[:, None], np.stack(inverses, axis=1))
    yield identity(judge, "norm", whole, split)
    yield identity(judge, "inverse-norm", square(inverse, vector), inverse_split)
    yield identity(judge, "solve", solved, np.stack(f.target_parts(vector), axis=1))
    yield judge.pathwise("upper", spectrum[:, -1], 1 + rho)
    yield judge.pathwise("lower", 1 - rho, spectrum[:, 0])
    yield judge.pathwise("schur-upper", kept[:, -1], 1.0)
    yield judge.pathwise("schur-lower", 1 - rho**2, kept[:, 0])
    # As printed, (B.2) applies Φ_ηη to θ, which has a meaning only if p = q.
    if p == bench.q:
        literal = square(f.nuisance_schur, theta) + square(f.nuisance, eta - explained)
        judge = bench.judge("printed", *hypotheses, misprint=True)
        yield identity(judge, "norm-literal", whole, literal)


def _three_blocks(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    """Blocks of p, q and one coordinate."""
    sizes = p, q, 1
    root = block_diagonal(*(source.definite(size, 0.5, 2) for size in sizes))
    block = np.repeat(range(3), sizes)
    upper = source.uniform(-0.6, 0.6, block.size, block.size) * np.less.outer(block, block)
    return {"information": root @ (np.eye(block.size) + upper + upper.mT) @ root}


def _diagonal_blocks(bench: Bench, matrix: np.ndarray) -> list[np.ndarray]:
    return [matrix[:, part, part] for part in _parts(bench)]


def _parts(bench: Bench) -> tuple[slice, ...]:
    return slice(bench.p), slice(bench.p, bench.p + bench.q), slice(bench.p + bench.q, None)


def _cross_norms(bench: Bench, matrix: np.ndarray) -> np.ndarray:
    """The 3 × 3 norms of the off-diagonal blocks, with zeros on the diagonal."""
    norms, parts = np.zeros((len(matrix), 3, 3)), _parts(bench)
    for i, j in combinations(range(3), 2):
        norms[:, i, j] = norms[:, j, i] = operator_norm(matrix[:, parts[i], parts[j]])
    return norms


@claim("lem-B.2", Search)
@searched("lem-B.2", _three_blocks)
def diagonal_dominance(bench: Bench, information: np.ndarray) -> Iterator[Row]:
    blocks = _diagonal_blocks(bench, information)
    whiten = block_diagonal(*(power(block, -0.5) for block in blocks))
    normalised = whiten @ information @ whiten
    sums = _cross_norms(bench, normalised).sum(axis=2)
    judge = bench.judge("printed", at_most("Σ_j ρ_ij ≤ 1", sums.max(axis=1), 1))
    # Whitened, the claim is that block{1 − Σρ} + I ≤ F + I, whose right side is definite.
    floor = 1 - np.repeat(sums, [block.shape[1] for block in blocks], axis=1)
    unit = np.eye(floor.shape[1])
    lift = unit * (1 + sums.max(axis=1))[:, None, None]
    yield judge.pathwise("lower", _largest(unit * floor[:, None] + lift, normalised + lift), 1.0)


def _three_blocks_and_metric(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    metric = block_diagonal(*(source.definite(size, 0.7, 1.4) for size in (p, q, 1)))
    return _three_blocks(source, p, q) | {"metric": metric}


@claim("lem-B.3", Search)
@searched("lem-B.3", _three_blocks_and_metric)
def metric_dominance(bench: Bench, information: np.ndarray, metric: np.ndarray) -> Iterator[Row]:
    scaled = inv(metric) @ information @ inv(metric)
    alpha, least = _cross_norms(bench, scaled), eigvalsh(scaled)[:, 0]
    spectra = [eigvalsh(block) for block in _diagonal_blocks(bench, scaled)]
    smallest, norm = (np.sqrt(np.stack([s[:, end] for s in spectra], axis=1)) for end in (0, -1))

    def lines(beta: np.ndarray) -> np.ndarray:
        """The three left sides of (B.8)."""
        return beta**2 - beta * apply(alpha, 1 / beta)

    literal = lines(smallest)
    literal[:, 2] = smallest[:, 2] * (smallest[:, 2] - alpha[:, 2].sum(axis=1) / smallest[:, 1])
    for form, part, sides in (
        (FORMS[0], "lower", lines(norm)),
        (FORMS[1], "lower", lines(smallest)),
        (FORMS[0], "lower-literal", literal),
    ):
        bound = sides.min(axis=1)
        hypotheses = _definite(information), Hypothesis("(B.8): −κ⁻² < 0", -bound, 0)
        judge = bench.judge(form, *hypotheses, misprint=sides is literal)
        yield judge.pathwise(part, bound, least)


def _score_variances(information: np.ndarray, covariance: np.ndarray, p: int) -> list[np.ndarray]:
    """The two variances that Lemma 3.4 assumes bounded."""
    f = _Blocks(information, p)
    whiten = power(f.target, -0.5)
    mapping = whiten @ f.on_nuisance
    return [whiten @ covariance[:, :p, :p] @ whiten, mapping @ covariance[:, p:, p:] @ mapping.mT]


def _scores(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    """B_θ just covers both variances. ρ is the least of (B.5) in half the instances."""
    information, covariance = source.definite(p + q, 0.1, 10), source.definite(p + q, 0.01, 10)
    least = np.maximum(_Blocks(information, p).correlation, 0.01)
    rho = np.minimum(least * np.minimum(source.uniform(0.1, 1.9), 1), 1)
    own, leaked = _score_variances(information, covariance, p)
    values, axes = np.linalg.eigh(leaked / rho[:, None, None] ** 2 - own)
    bound = own + axes * values.clip(0)[:, None] @ axes.mT
    return {"information": information, "covariance": covariance, "rho": rho, "bound": bound}


@claim("lem-3.4", Search)
@searched("lem-3.4", _scores)
def efficient_score(
    bench: Bench,
    information: np.ndarray,
    covariance: np.ndarray,
    rho: np.ndarray,
    bound: np.ndarray,
) -> Iterator[Row]:
    p, f = bench.p, _Blocks(information, bench.p)
    own, leaked = _score_variances(information, covariance, p)
    stated = (
        _definite(information),
        Hypothesis("ρ < 1", rho, 1),
        at_most("target's variance over B_θ ≤ 1", _largest(own, bound), 1),
        at_most("nuisance's variance over ρ²B_θ ≤ 1", _largest(leaked, bound) / rho**2, 1),
    )
    identified = at_most("(B.5): its left side over ρ² ≤ 1", (f.correlation / rho) ** 2, 1)
    score = power(f.target_schur, 0.5) @ inv(information)[:, :p]
    variance, factor = score @ covariance @ score.mT, (1 + rho) / (1 - rho)
    trace, relative = np.linalg.trace(variance), _largest(variance, bound)

    judge = bench.judge("printed", *stated)
    yield judge.pathwise("variance", relative, factor)
    yield judge.pathwise("trace", trace, factor * np.linalg.trace(bound))
    judge = bench.judge("printed", *stated, identified)
    yield judge.pathwise("variance-identified", relative, factor)

    judge = bench.judge("corrected", *stated, identified)
    turn = power(f.target_schur, -0.5) @ power(f.target, 0.5)
    turned = _largest(variance, turn @ bound @ turn.mT)
    yield judge.pathwise("variance", turned, (1 + rho) ** 2)
    yield judge.pathwise("trace", trace, factor * np.linalg.trace(bound))
    yield judge.pathwise("norm", eigvalsh(variance)[:, -1], factor * eigvalsh(bound)[:, -1])


def _additive_penalty(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    """F, with the Hessian and the gradient M of an additive penalty at v*."""
    penalty = block_diagonal(source.definite(p, 0.01, 10), source.definite(q, 0.01, 10))
    return _matrix_and_vector(source, p, q) | {"penalty": penalty}


def _orthogonal_blocks(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    instances = _additive_penalty(source, p, q)
    f = _Blocks(instances["information"], p)
    return instances | {"information": block_diagonal(f.target, f.nuisance)}


def _no_cross(name: str, matrix: np.ndarray, p: int) -> Hypothesis:
    return at_most(f"‖{name}_θη‖ = 0", operator_norm(matrix[:, :p, p:]), 0)


@claim("lem-3.6", Search)
@searched("lem-3.6", _orthogonal_blocks)
def orthogonal_bias(
    bench: Bench, information: np.ndarray, penalty: np.ndarray, vector: np.ndarray
) -> Iterator[Row]:
    p, penalised = bench.p, information + penalty
    judge = bench.judge("printed", _no_cross("F", information, p), _no_cross("∇²pen", penalty, p))
    alone = apply(inv(penalised[:, :p, :p]), vector[:, :p])
    yield identity(judge, "bias", apply(inv(penalised), vector)[:, :p], alone)


@claim("lem-3.7", Search)
@searched("lem-3.7", _additive_penalty)
def separable_bias(
    bench: Bench, information: np.ndarray, penalty: np.ndarray, vector: np.ndarray
) -> Iterator[Row]:
    p, penalised = bench.p, information + penalty
    # The lemma takes the cross block from F, and the diagonal blocks from F_G.
    diagonal = block_diagonal(penalty[:, :p, :p], penalty[:, p:, p:])
    stated = np.stack(_Blocks(information + diagonal, p).target_parts(vector), axis=1)
    judge = bench.judge("printed", _no_cross("∇²pen", penalty, p))
    yield identity(judge, "bias", apply(inv(penalised), vector)[:, None, :p], stated)
