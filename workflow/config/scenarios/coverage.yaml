# Wald, Wilks and bootstrap intervals from calming.fit, on each simulated data set.
coverage-saturation:
  description: The curve a(1 − exp(−x/b)) with a = 20, b = 4 and σ = 1.3, on [0.5, 6], where it has not yet levelled off.
  experiment: coverage.Intervals
  claims: [study-coverage]
  settings: {formula: a*(1 - exp(-x/b)), truth: {a: 20, b: 4}, span: [0.5, 6], sigma: 1.3}
  sweep: [{n: 10}, {n: 160}]
  replicates: 1000
  tile: 50
  presets:
    smoke: {replicates: 100, sweep: [{n: 160}]}
    full: {replicates: 40000, settings: {resamples: 1999}}

coverage-logistic:
  description: Binary responses with the log-odds a + bx, for a = 0.5, b = 1 and x in [−2, 2].
  experiment: coverage.Intervals
  claims: [study-coverage]
  settings: {formula: expit(a + b*x), truth: {a: 0.5, b: 1}, span: [-2, 2], family: bernoulli}
  sweep: [{n: 40}]
  replicates: 1000
  tile: 50
  presets:
    full: {replicates: 40000, settings: {resamples: 1999}}
