# Sections 4.2 and 4.3. Where `points` is given, they are repeated to reach n.
decay:
  description: The curve 2 exp(−x) at 30 points with σ = 0.25, and the tangent smoother of a guess that is 10% off.
  experiment: regression.Regression
  claims: &section4 [cond-S, thm-4.1, thm-4.2, thm-4.3]
  settings: &decay {function: decay, theta: [2.0, 1.0], points: 30, sigma: 0.25, guess_error: 0.1}
  sweep: [{n: 30}, {n: 300}, {n: 3000}, {n: 30000}, {n: 300000}, {n: 3000000}]
  replicates: 30000
  tile: 2000
  presets:
    smoke: {replicates: 2000, sweep: [{n: 30}, {n: 30000}, {n: 300000}, {n: 3000000}]}
    full: {replicates: 2000000}

decay-basis:
  description: The same curve smoothed to 8 cosine coefficients. With q > p the Wilks remainder does not vanish.
  experiment: regression.Regression
  claims: *section4
  settings: {<<: *decay, smoother: basis, q: 8}
  sweep: [{n: 30}, {n: 300}, {n: 3000}, {n: 30000}, {n: 300000}, {n: 3000000}, {n: 30000000}]
  replicates: 30000
  tile: 2000
  presets:
    full: {replicates: 1000000}

decay-variants:
  description: The same curve under other noise, a misspecified mean, another weight λ and a random smoother.
  experiment: regression.Regression
  claims: *section4
  settings: {<<: *decay, n: 30000000}
  sweep:
    - {law: bounded}
    - {law: subexponential}
    - {spread: 4}
    - {weight: 4}
    - {smoother: basis, q: 8, misfit: 0.0002}
    - {smoother: random, q: 8}
  replicates: 10000
  tile: 2000
  presets:
    full: {replicates: 1000000}

decay-unsmoothed:
  description: The same curve at n distinct points with S = I, and σ = 0.001 unless stated. The radius grows like √n, so the hypotheses need small noise however large n is.
  experiment: regression.Regression
  claims: *section4
  settings: {function: decay, theta: [2.0, 1.0], sigma: 0.001, smoother: identity}
  sweep: [{n: 30}, {n: 480}, {n: 30, sigma: 0.05}, {n: 30, sigma: 0.5}]
  replicates: 10000
  tile: 1000
  presets:
    full: {replicates: 50000}

schroedinger:
  description: Three cosine coefficients of the log-potential of a Schrödinger equation, from its solution at 24 nodes with σ = 0.01.
  experiment: regression.Regression
  claims: *section4
  settings: {function: schroedinger, theta: [2.0, 0.5, -0.3], points: 24, sigma: 0.01, guess_error: 0.1}
  sweep: [{n: 24}, {n: 2400}, {n: 24000}, {n: 240000}, {n: 2400000}]
  replicates: 10000
  tile: 2000
  presets:
    full: {replicates: 1000000}

warm-start:
  description: M(θ) = θ with one observation, for θ* at the centre of the local set and near its boundary.
  experiment: regression.Regression
  claims: [thm-4.1, thm-4.2, thm-4.3]
  settings: {function: parabola, theta: [1.0], n: 1, smoother: identity}
  sweep: [{offset: 0}, {offset: 0.7}]
  replicates: 4000
  tile: 2000
  presets:
    full: {replicates: 100000}

smoothers:
  description: The information that each smoother keeps of the curve 2 exp(−x) at 1,000 points.
  experiment: regression.Regression
  claims: [cond-S]
  settings: {function: decay, theta: [2.0, 1.0], n: 1000}
  sweep:
    - {smoother: identity}
    - {smoother: tangent, guess_error: 0.1}
    - {smoother: basis, q: 5}
    - {smoother: basis, q: 20}
    - {smoother: random, q: 20}
    - {smoother: random, q: 100}
    - {smoother: random, q: 500}
