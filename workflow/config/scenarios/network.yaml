network-lemmas:
  description: >-
    Small random softplus networks that meet each lemma's hypotheses, with the worst direction
    searched for, and five one-neuron counterexamples.
  experiment: network_instances.NetworkInstances
  claims: [lem-4.5, lem-4.6, lem-4.7, lem-4.8, lem-4.9, lem-4.10, lem-4.11]
  sweep:
    - {family: on-manifold}
    - {family: off-manifold}
    - {family: products}
    - {family: layered, depth: 1}
    - {family: layered, depth: 2}
    - {family: layered, depth: 3}
    - {family: saturated}
    - {family: large-product}
    - {family: hidden-feature}
    - {family: distant-centre}
    - {family: last-layer}
  presets:
    full: {settings: {count: 5000}}

network-restricted:
  description: >-
    The paper's own estimator, objective (4.27) restricted to Υ° with b₀ = 2, for a one-neuron
    teacher at small noise. The restriction is active, unless the teacher's β is ten times smaller.
  experiment: network.CalmedNetwork
  claims: [thm-4.4, rootn-W]
  settings: {teacher: one-neuron, variant: printed, restricted: true, smoother: polynomial, q: 3, sigma: 0.002, starts: 11}
  sweep:
    - {name: tangent, smoother: teacher, n: 200}
    - {name: quieter, sigma: 0.0002, n: 200}
    - {name: active, n: 200}
    - {name: active, n: 2000}
    - {name: active, n: 20000}
    - {name: active, n: 200000}
    - {name: inactive, gain: 0.1, n: 200}
  replicates: 2000
  tile: 1000
  presets:
    smoke:
      replicates: 200
      tile: 200
      settings: {starts: 5}
      sweep: [{name: active, n: 200}, {name: oracle, variant: oracle, sigma: 0.25, n: 200000000}]
    full: {replicates: 200000}

network-fork:
  description: >-
    The paper's own estimator for one neuron on two inputs. The restriction is idle, and the signal
    is chosen so that ℱ is nearly singular at v*, or is far from that.
  experiment: network_fork.NetworkFork
  claims: [thm-4.4]
  settings: {sigma: 0.0001, starts: 11}
  sweep:
    - {name: near, gain: 23.15}
    - {name: far, gain: 25}
  replicates: 1000
  tile: 1000
  presets:
    full: {replicates: 100000}

network-collapsed:
  description: >-
    The paper's own estimator for a four-neuron teacher, at ordinary noise as n grows, and at noise
    small enough for the hypotheses of Theorem 4.4.
  experiment: network.CalmedNetwork
  claims: [thm-4.4]
  settings: {variant: printed, restricted: true, smoother: polynomial, q: 35, sigma: 0.25}
  sweep:
    - {name: printed, n: 200}
    - {name: printed, n: 20000}
    - {name: printed, n: 2000000}
    - {name: quiet, sigma: 0.0001, n: 200}
  replicates: 400
  tile: 400
  presets:
    full: {replicates: 40000}

network-shallow:
  description: >-
    A four-neuron teacher and a tangent smoother, as n grows: anchored at the teacher (an oracle),
    anchored at a pilot fit to a second sample, and free with the pilot's smoother.
  experiment: network.CalmedNetwork
  claims: [thm-4.4, rootn-W]
  settings: {sigma: 0.25, smoother: pilot, starts: 2}
  sweep:
    - {name: oracle, variant: oracle, smoother: teacher, n: 200}
    - {name: oracle, variant: oracle, smoother: teacher, n: 2000}
    - {name: oracle, variant: oracle, smoother: teacher, n: 20000}
    - {name: oracle, variant: oracle, smoother: teacher, n: 200000}
    - {name: oracle, variant: oracle, smoother: teacher, n: 2000000}
    - {name: pilot, variant: pilot, n: 200}
    - {name: pilot, variant: pilot, n: 2000}
    - {name: pilot, variant: pilot, n: 20000}
    - {name: pilot, variant: pilot, n: 200000}
    - {name: pilot, variant: pilot, n: 2000000}
    - {name: pilot-vast, variant: pilot, n: 400000000}
    - {name: free, variant: free, n: 2000}
    - {name: free, variant: free, n: 20000}
    - {name: free, variant: free, n: 200000}
    - {name: free, variant: free, n: 2000000}
  replicates: 500
  tile: 500
  presets:
    full: {replicates: 100000}

network-deep:
  description: >-
    Teachers with two and three hidden layers, anchored at the teacher (an oracle), in the metric of
    Lemma 4.11 with τ₃ searched.
  experiment: network.CalmedNetwork
  claims: [thm-4.4]
  settings: {variant: oracle, smoother: teacher, rows: 40, sigma: 0.01, starts: 1}
  sweep:
    - {name: two-layers, teacher: two-layers, n: 200}
    - {name: two-layers, teacher: two-layers, n: 2000}
    - {name: two-layers, teacher: two-layers, n: 20000}
    - {name: two-layers-noisy, teacher: two-layers, sigma: 0.25, n: 2000}
    - {name: three-layers, teacher: three-layers, n: 200}
    - {name: three-layers, teacher: three-layers, n: 2000}
    - {name: three-layers, teacher: three-layers, n: 20000}
    - {name: three-layers-noisy, teacher: three-layers, sigma: 0.25, n: 2000}
  replicates: 500
  tile: 500
  presets:
    full: {replicates: 50000}

network-structure:
  description: The free variant without a smoother, for a four-neuron teacher, as λ* grows.
  experiment: network.CalmedNetwork
  claims: [rootn-W]
  settings: {variant: free, smoother: identity, n: 400, rows: 400, sigma: 0.05, starts: 1, tolerance: 1.0e-6}
  sweep:
    - {structure: 1}
    - {structure: 10}
    - {structure: 100}
    - {structure: 1000}
    - {structure: infinite}
  replicates: 200
  tile: 200
  presets:
    full: {replicates: 10000}

network-collapse:
  description: >-
    Objective (4.27) on noiseless data from a four-neuron teacher, as λx and λz go from the paper's
    values to 0.
  experiment: network.CalmedNetwork
  claims: [study-network-collapse]
  settings: {variant: printed, smoother: identity, n: 400, rows: 400, starts: 2, tolerance: 1.0e-6}
  sweep:
    - {shrinkage: 1}
    - {shrinkage: 0.1}
    - {shrinkage: 0.01}
    - {shrinkage: 0.003}
    - {shrinkage: 0.001}
    - {shrinkage: 0.0001}
    - {shrinkage: 0}
    - {shrinkage: 1, n: 40000}
    - {shrinkage: 1, restricted: true}

network-capacity:
  description: >-
    The printed and the free variant on 60 observations of a four-neuron teacher, as the width, the
    smoother's dimension q and the depth grow.
  experiment: network_capacity.NetworkCapacity
  claims: [study-network-capacity]
  settings: {n: 60, rows: 60, sigma: 0.25}
  sweep:
    - {variant: printed, width: 2}
    - {variant: printed, width: 4}
    - {variant: printed, width: 8}
    - {variant: printed, width: 16}
    - {variant: printed, width: 32}
    - {variant: printed, smoother: polynomial, q: 4}
    - {variant: printed, smoother: polynomial, q: 10}
    - {variant: printed, smoother: polynomial, q: 20}
    - {variant: printed, smoother: polynomial, q: 35}
    - {variant: printed, depth: 2}
    - {variant: printed, depth: 3}
    - {variant: free, width: 2}
    - {variant: free, width: 4}
    - {variant: free, width: 8}
    - {variant: free, width: 16}
    - {variant: free, width: 32}
    - {variant: free, smoother: polynomial, q: 4}
    - {variant: free, smoother: polynomial, q: 10}
    - {variant: free, smoother: polynomial, q: 20}
    - {variant: free, smoother: polynomial, q: 35}
    - {variant: free, depth: 2}
    - {variant: free, depth: 3}
  replicates: 16
  tile: 16
  presets:
    full: {replicates: 1600}
