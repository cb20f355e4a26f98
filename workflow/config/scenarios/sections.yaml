# Sections 2 and 3. A design's rows are repeated to reach n, so a sweep in n compiles once.
bernoulli:
  description: One Bernoulli(1/4) sample with the logit parameter, every outcome enumerated.
  experiment: glm.Glm
  claims: [eq-2.2, prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5, thm-3.1]
  settings: {family: bernoulli, design: groups, coefficients: [-1.0986122886681098]}
  sweep: [{n: 20}, {n: 60}, {n: 240}, {n: 960}, {n: 3840}, {n: 60, x: 1.2, metric_scale: 10}]
  presets:
    smoke: {sweep: [{n: 20}, {n: 60}, {n: 240}, {n: 60, x: 1.2, metric_scale: 10}]}

examples:
  description: Explicit functions of two variables with a two-point score, which attain or exceed the constants.
  experiment: examples.Example
  claims: [prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5, prop-2.6, thm-2.7, thm-3.1, thm-3.2, thm-3.3, prop-3.5, thm-3.8]
  settings:
    {shape: cubic, strength: 0.41, reach: 2, matrix: [[1, 0], [0, 1]], score: [1, 0], chance: 0.125, target: 1, metric: identity}
  sweep:
    - {name: cubic}
    - {name: gentle-cubic, strength: 0.23}
    - {name: ridge-cubic, peak: [8.6, 0], penalty: {kind: ridge, weight: 0.1}}
    - {name: kink, shape: kink, strength: 0.02, reach: 0.01, coordinate: 1, score: [0, 1], chance: 0.5, metric_scale: [1, 0.31622776601683794]}
    - {name: wall, shape: wall, strength: 1, reach: 4.5, coordinate: 1, matrix: [[200, 10], [10, 1]], score: [200, 10], chance: 0.5}
  presets:
    smoke: {sweep: [{name: cubic}, {name: ridge-cubic, peak: [8.6, 0], penalty: {kind: ridge, weight: 0.1}}]}

logistic:
  description: Logistic regression with three coefficients on a uniform design; the first is the target.
  experiment: glm.Glm
  claims: [eq-2.2, prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5, thm-3.1, thm-3.2, thm-3.3]
  settings: {family: bernoulli, coefficients: [-1.0, 0.8, -0.5], rows: 25, target: 1, metric: blocks}
  sweep: [{n: 25}, {n: 100}, {n: 1000}, {n: 10000}, {n: 100000}, {n: 1000000}]
  replicates: 50000
  tile: 2000
  presets:
    smoke: {replicates: 2000, sweep: [{n: 100}, {n: 10000}, {n: 100000}, {n: 1000000}]}
    full: {replicates: 2000000}

poisson:
  description: Poisson regression with four coefficients whose predictor lacks a term, with a diagonal metric.
  experiment: glm.Glm
  claims: [eq-2.2, prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5]
  settings: {family: poisson, coefficients: [0.5, 0.4, -0.3, 0.2], rows: 40, misfit: 0.3, metric: diagonal, loss: coordinate}
  sweep: [{n: 40}, {n: 400}, {n: 4000}, {n: 40000}, {n: 400000}]
  replicates: 40000
  tile: 2000
  presets:
    full: {replicates: 2000000}

log-density:
  description: A log-density with three cosine terms on 32 points.
  experiment: glm.Glm
  claims: [eq-2.2, prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5]
  settings: {family: log-density, design: cosine, coefficients: [0.6, -0.3, 0.2], rows: 32}
  sweep: [{n: 50}, {n: 500}, {n: 5000}, {n: 50000}, {n: 500000}]
  replicates: 20000
  tile: 2000
  presets:
    full: {replicates: 2000000}

diabetes:
  description: Ridge regression on the design of the diabetes data (Efron, Hastie, Johnstone and Tibshirani), under four laws of noise. Every remainder should vanish.
  experiment: glm.Glm
  claims: [eq-2.2, prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5, prop-2.6, thm-2.7]
  settings:
    n: 442
    family: gaussian
    design: diabetes
    coefficients: [1.0, 0.0, -0.15, 0.3, 0.2, -0.5, 0.3, 0.05, 0.1, 0.45, 0.05]
    penalty: {kind: ridge, weight: 40}
  sweep: [{law: gaussian}, {law: bounded}, {law: subexponential}, {spread: 4}]
  replicates: 4000
  tile: 1000
  presets:
    full: {replicates: 500000}

breast-cancer:
  description: Ridge logistic regression on two columns of the Wisconsin breast cancer data (Street, Wolberg and Mangasarian), its rows repeated to reach n.
  experiment: glm.Glm
  claims: [eq-2.2, prop-2.1, thm-2.2, thm-2.3, thm-2.4, thm-2.5, prop-2.6, thm-2.7]
  settings:
    family: bernoulli
    design: breast_cancer
    coefficients: [0.7, -3.7, -0.9]
    penalty: {kind: ridge, weight: 0.05, growth: 0.5}
  sweep: [{n: 569}, {n: 5690}, {n: 56900}, {n: 569000}]
  replicates: 4000
  tile: 1000
  presets:
    full: {replicates: 500000}

penalised:
  description: Poisson regression on five cosines, two of them the target. The ridge is separable, the roughness penalty joint, and the projection drops a coordinate.
  experiment: glm.Glm
  claims: [prop-2.6, thm-2.7, prop-3.5, thm-3.8]
  settings:
    family: poisson
    design: cosine
    rows: 25
    coefficients: [0.8, 0.4, -0.3, 0.1, 0.004]
    target: 2
    metric: blocks
    penalty: {kind: roughness, weight: 1, growth: 0.5}
  sweep:
    - {n: 25}
    - {n: 250}
    - {n: 2500}
    - {n: 25000}
    - {n: 250000}
    - {n: 25000, name: ridge, penalty: {kind: ridge, weight: 5, growth: 0.5}}
    - {n: 2500, name: projection, penalty: {kind: projection, weight: 1000, growth: 1, keep: 4}}
  replicates: 20000
  tile: 2000
  presets:
    smoke: {replicates: 2000, sweep: [{n: 25}, {n: 25000}, {n: 250000}]}
    full: {replicates: 1000000}

smooth-penalties:
  description: Logistic regression with a log-cosh penalty (a smooth LASSO), and with a pseudo-Huber penalty given only as a function.
  experiment: glm.Glm
  claims: [prop-2.6, thm-2.7]
  settings:
    family: bernoulli
    rows: 25
    coefficients: [-1.0, 0.8, 0.0, 0.1]
    penalty: {kind: log-cosh, weight: 0.3, growth: 0.5, width: 0.3}
  sweep:
    - {n: 100}
    - {n: 1000}
    - {n: 10000}
    - {n: 100000}
    - {n: 10000, name: pseudo-huber, penalty: {kind: pseudo-huber, weight: 0.5, growth: 0.5}}
  replicates: 20000
  tile: 2000
  presets:
    full: {replicates: 1000000}

growing-nuisance:
  description: Logistic regression with one target and a nuisance of growing dimension, without a penalty and with a ridge.
  experiment: glm.Glm
  claims: [thm-3.1, thm-3.2, thm-3.3, prop-3.5, thm-3.8]
  settings: {family: bernoulli, design: cosine, rows: 64, target: 1, metric: blocks, n: 64000}
  sweep:
    - {name: p=4, coefficients: [-1.0, 0.5, 0.25, 0.15]}
    - {name: p=16, coefficients: &sixteen [-1.0, 0.5, 0.25, 0.15, 0.1, 0.1, 0.05, 0.05, 0.05, 0, 0, 0, 0, 0, 0, 0]}
    - {name: p=16, n: 640, coefficients: *sixteen}
    - {name: p=16 ridge, coefficients: *sixteen, penalty: {kind: ridge, weight: 200}}
  replicates: 10000
  tile: 2000
  presets:
    full: {replicates: 1000000}

tails:
  description: Exact tails of a standardised sum of n observations.
  experiment: tails.Total
  claims: [eq-2.2]
  sweep:
    - {law: gaussian, n: 1}
    - {law: bernoulli, n: 60}
    - {law: bernoulli, n: 240}
    - {law: poisson, n: 1}
    - {law: poisson, n: 10}
    - {law: poisson, n: 100}
    - {law: exponential, n: 1}
    - {law: exponential, n: 10}
    - {law: exponential, n: 100}
