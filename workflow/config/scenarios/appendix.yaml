# The appendices. A cell of a search is either the dimensions to search in, or the name of an
# instance that is written out under `examples`.
block-matrices:
  description: Random block matrices with p target and q nuisance coordinates, pushed towards each bound, and the smallest counterexamples.
  experiment: search.Search
  claims: [lem-3.4, lem-3.6, lem-3.7, lem-B.1, lem-B.2, lem-B.3]
  settings:
    examples:
      two-by-two:
        claims: [lem-B.1]
        values: {information: [[2, 1], [1, 3]], vector: [1, 1]}
      unidentified:
        claims: [lem-3.4]
        values: {information: [[1, 0.9], [0.9, 1]], covariance: [[1, 0], [0, 0]], rho: 0.1, bound: [[1]]}
      turned-score:
        claims: [lem-3.4]
        p: 2
        values:
          information: [[1, 0, 0.35], [0, 1, 0.35], [0.35, 0.35, 1]]
          covariance: [[1, 0, 0], [0, 0.001, 0], [0, 0, 0]]
          rho: 0.5
          bound: [[1, 0], [0, 0.001]]
      flat-block:
        claims: [lem-B.3]
        p: 2
        values:
          information: [[1, 0, 0, 0], [0, 0.01, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
          metric: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
      third-line:
        claims: [lem-B.3]
        values: {information: [[9, 0, 2], [0, 100, 0], [2, 0, 1]], metric: [[1, 0, 0], [0, 1, 0], [0, 0, 1]]}
  sweep:
    - {p: 1, q: 1}
    - {p: 2, q: 2}
    - {example: two-by-two}
    - {example: unidentified}
    - {example: turned-score}
    - {example: flat-block}
    - {example: third-line}
  presets:
    smoke: {settings: &glance {draws: 300, rounds: 3}}
    full: {settings: &thorough {draws: 20000, rounds: 600}}

penalty-spectra:
  description: Random information matrices, penalty spectra and signals in p + q dimensions, pushed towards each bound, and the smallest counterexamples.
  experiment: search.Search
  claims: [eq-E.1, lem-F.1, lem-F.2, prop-F.3, lem-F.4]
  settings:
    examples:
      oblique:
        claims: [eq-E.1]
        values: {information: [[2, 1], [1, 2]], truth: [0, 1]}
      not-commuting:
        claims: [lem-F.2]
        values: {information: [[2, 1], [1, 2]], spectrum: [1, 100], truth: [0, 1]}
      large-sample:
        claims: [prop-F.3]
        values: {information: [[1000, 0], [0, 1000]], spectrum: [1000, 16000], truth: [1, 0]}
      nothing-kept:
        claims: [lem-F.1]
        values: {information: [[1, 0], [0, 1]], spectrum: [2, 8], truth: [0, 0]}
  sweep:
    - {p: 1, q: 1}
    - {p: 2, q: 3}
    - {example: oblique}
    - {example: not-commuting}
    - {example: large-sample}
    - {example: nothing-kept}
  presets:
    full: {settings: *thorough}

explicit-functions:
  description: Quartic and piecewise quadratic functions of p variables with exact constants and D² ≠ F, pushed towards each bound, and the smallest counterexamples.
  experiment: search.Search
  claims: [lem-A.1, lem-A.2, prop-A.4, prop-A.5, prop-A.6, lem-A.7, prop-A.8, lem-A.9, prop-A.10, prop-A.12, prop-A.13, prop-A.14]
  settings:
    examples:
      cubic:
        claims: [prop-A.8, prop-A.10]
        values: &cubic {information: [[1]], metric: [[1]], cubic: [0.4], quartic: [0], shift: [1.4]}
      two-points:
        claims: [lem-A.9]
        values: {<<: *cubic, shift: [1], other: [1.1], radius: 1.5}
      large-metric:
        claims: [prop-A.4]
        values: {<<: *cubic, metric: [[4]], cubic: [0.00625], radius: 1.35}
      large-kappa:
        claims: [prop-A.5]
        values: {<<: *cubic, metric: [[10]], cubic: [0.0002], shift: [1.125], radius: 1.35}
      huber:
        claims: [prop-A.5]
        values: {information: [[1]], metric: [[1]], knots: [[0.001, 0.75, 2.53, 2.531]], bends: [[-0.33, 0.999, -999, 0]], shift: [2.53], radius: 3}
      ridge-cubic:
        claims: [prop-A.12, prop-A.13, prop-A.14]
        values: {<<: *cubic, information: [[0.9]], ridge: [[0.1]], cubic: [-0.4], shift: [-1.4]}
      ridge-parabola:
        claims: [prop-A.12, prop-A.14]
        values: {<<: *cubic, ridge: [[1]], cubic: [0], shift: [-0.5]}
      gentle-ridge-cubic:
        claims: [prop-A.13, prop-A.14]
        values: {<<: *cubic, ridge: [[1]], metric: [[2]], cubic: [0.0125], shift: [-0.5]}
  sweep:
    - {p: 1}
    - {p: 2}
    - {example: cubic}
    - {example: two-points}
    - {example: large-metric}
    - {example: large-kappa}
    - {example: huber}
    - {example: ridge-cubic}
    - {example: ridge-parabola}
    - {example: gentle-ridge-cubic}
  presets:
    smoke: {settings: *glance}
    full: {settings: *thorough}

polynomial-curves:
  description: Quartic curves M(θ) in q dimensions with bracketed ω⁺ and N, pushed towards each bound, and the parabola θ + cθ²/2 at a corner of its local set.
  experiment: search.Search
  claims: &appendix-c [lem-C.1, lem-C.2, lem-C.3, lem-C.4, lem-C.5, lem-C.6, lem-C.7]
  settings:
    examples:
      parabola:
        claims: *appendix-c
        values: &parabola {derivatives: [[1], [0.037], [0], [0]], radius: 1, theta: -1.414, offset: [1], truth: 0, across: [0]}
      bent-parabola:
        claims: [lem-C.4, lem-C.5]
        values: {<<: *parabola, derivatives: [[1], [0.09], [0], [0]]}
      cubic-curve:
        claims: [lem-C.6]
        values: {<<: *parabola, derivatives: [[1], [0.1], [0.014], [0]], radius: 0.05, theta: 0, offset: [0]}
  sweep: [{q: 1}, {q: 2}, {example: parabola}, {example: bent-parabola}, {example: cubic-curve}]
  presets:
    full: {settings: *thorough}

decay-corners:
  description: The curve 2 exp(−x) at 30 points with σ = 0.25, smoothed to 4 cosine coefficients, at random corners of its local set.
  experiment: regression.Regression
  claims: *appendix-c
  settings: {function: decay, theta: [2.0, 1.0], points: 30, sigma: 0.25, smoother: basis, q: 4}
  sweep: [{n: 3000}, {n: 30000}, {n: 300000}]

perturbed-linear:
  description: Least squares on three cosines with a roughness, ridge or projection penalty, where f is quadratic.
  experiment: glm.Glm
  claims: [lem-A.3, lem-A.11]
  settings:
    n: 100
    family: gaussian
    design: cosine
    rows: 25
    coefficients: [1.0, -0.5, 0.3]
  sweep:
    - {name: roughness, penalty: {kind: roughness, weight: 20}}
    - {name: ridge, penalty: {kind: ridge, weight: 50}}
    - {name: projection, penalty: {kind: projection, weight: 10000, keep: 2}}
  replicates: 2000
  tile: 2000

perturbed-logistic:
  description: Ridge logistic regression with two coefficients and a diagonal metric. The ridge grows like √n, which keeps the bias near one standard error.
  experiment: glm.Glm
  claims: [lem-A.1, lem-A.2, prop-A.4, prop-A.5, prop-A.6, prop-A.8, lem-A.9, prop-A.10, prop-A.12, prop-A.13]
  settings:
    family: bernoulli
    rows: 25
    coefficients: [-1.0, 0.8]
    metric: diagonal
    penalty: {kind: ridge, weight: 0.3, growth: 0.5}
  sweep: &perturbed [{n: 2500}, {n: 10000}, {n: 40000}, {n: 160000}]
  replicates: 4000
  tile: 2000
  presets:
    full: {replicates: 200000}

perturbed-poisson:
  description: Poisson regression with three coefficients and a log-cosh penalty (a smooth LASSO) that grows like √n.
  experiment: glm.Glm
  claims: [lem-A.1, lem-A.2, prop-A.4, prop-A.5, prop-A.6, prop-A.8, lem-A.9, prop-A.10, prop-A.14]
  settings:
    family: poisson
    rows: 25
    coefficients: [0.5, -0.4, 0.1]
    penalty: {kind: log-cosh, weight: 1, growth: 0.5, width: 0.3}
  sweep: *perturbed
  replicates: 4000
  tile: 2000
  presets:
    full: {replicates: 200000}

sobolev-balls:
  description: The Gaussian sequence model on Sobolev balls of smoothness s₀, with the worst signal for each sample size.
  experiment: sequence.Sequence
  claims: [rate-E, rate-G]
  sweep: [{smoothness: 1}, {smoothness: 2}, {smoothness: 3}]
  presets:
    smoke: {settings: {sizes: [1000, 10000, 100000, 1000000], draws: 50}, sweep: [{smoothness: 1}]}
    full: {settings: {draws: 10000}}
