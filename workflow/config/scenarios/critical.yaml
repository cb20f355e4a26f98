# Critical dimension. A cell is one dimension, simulated at each of `sizes`.
critical-table:
  description: Unfavourable. Poisson counts in a table of p − 1 independent binary traits, with n expected in all. The target is the intercept.
  experiment: critical.ContingencyTable
  claims: [crit-2.4, crit-3.2.2]
  settings:
    sizes: &wide [256, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216, 67108864, 268435456, 1073741824]
  sweep: &dimensions [{dimension: 16}, {dimension: 32}, {dimension: 64}, {dimension: 128}, {dimension: 256}]
  replicates: 1000
  tile: 250
  presets:
    smoke: {replicates: 250}
    full: {replicates: 20000}

critical-logistic:
  description: Benign. Logistic regression on 4p random rows, repeated to reach n, with one slope of 1. The target is the intercept, which is 0.
  experiment: critical.Logistic
  claims: [crit-2.4, crit-3.2.2]
  settings:
    sizes: [2048, 8192, 32768, 131072, 524288]
  sweep: [{dimension: 16}, {dimension: 32}, {dimension: 64}, {dimension: 128}]
  replicates: 1000
  tile: 500
  presets:
    full: {replicates: 50000}

critical-paraboloid:
  description: Unfavourable. A calmed regression with as many parameters as image coordinates, of which the first bends along all the others.
  experiment: critical.Paraboloid
  claims: [crit-4.3]
  settings: {sizes: *wide}
  sweep: *dimensions
  replicates: 4000
  tile: 1000
  presets:
    smoke: {replicates: 1000}
    full: {replicates: 100000}

critical-decay:
  description: Benign. The curve 2 exp(−x) with σ = 1, at 64 points that are repeated to reach n, smoothed to q cosine coefficients.
  experiment: critical.Decay
  claims: [crit-4.3]
  settings:
    sizes: [256, 1024, 4096, 16384, 65536]
  sweep: [{dimension: 8}, {dimension: 16}, {dimension: 32}, {dimension: 64}]
  replicates: 2000
  tile: 1000
  presets:
    full: {replicates: 50000}
