# The claims, in the order of the paper's argument, with the notebooks that judge each. `ours` marks a check that
# this project set, and that is no sentence of the paper.
# A rule is a function of the claim's name. `printed` marks a claim about one network or one printed number,
# which no stand-in is compared with.
shallow-separation:
  statement: Deep networks separate well before their last layer
  notebooks: &depth_sweeps [fig01, fig05, fig07, fig09, fig11, fig13]
minimal-depth:
  statement: From some layer L₀ on, every layer of every network separates (Observation 1)
  notebooks: *depth_sweeps
layers-agree:
  statement: A layer's accuracy doesn't depend on the depth L
  notebooks: *depth_sweeps
separate-together:
  statement: Upper layers separate at about the same epoch
  notebooks: *depth_sweeps
layer-eight:
  statement: The paper's network is separable from the printed layer on
  notebooks: [fig01]
  printed: true
depth-independent:
  statement: Effective depth doesn't depend on L
  notebooks: [fig01, fig02, fig05, fig07, fig09, fig11, fig13, table1]
deeper-collapses:
  statement: Deeper networks collapse more
  notebooks: [fig06, fig08, fig10, fig12, fig14]
noise-deepens:
  statement: Label noise raises effective depth
  notebooks: &noise_sweeps [fig03, fig15, fig16, fig17, fig18, fig19]
noise-blurs:
  statement: Label noise lowers separability
  notebooks: *noise_sweeps
layer-six:
  statement: Under noise, the printed layer falls below the printed accuracy
  notebooks: [fig03]
  printed: true
proposition-three:
  statement: Proposition 3 is true for any learner, as its proof has it
  notebooks: [theory]
sgd-finds-a-witness:
  statement: Where a network of that depth can separate the set, SGD finds one (Appendix A.2)
  notebooks: [table2]
bound-non-vacuous:
  statement: The bound is non-vacuous at the printed p
  notebooks: [table2]
bound-complete:
  statement: The bound stays useful with Proposition 4's terms
  ours: true
  notebooks: [table2]
beats-earlier:
  statement: The bound is tighter than earlier ones
  notebooks: [table3]
  printed: true
bound-values:
  statement: The protocol gives the printed bounds
  notebooks: [table1, table2]
  printed: true
bound-valid:
  statement: The tabulated estimate is an upper bound
  ours: true
  notebooks: [table2, stress_test]
first-term-falls:
  statement: The protocol's first term falls as p rises
  notebooks: [table2]
bound-flat:
  statement: The bound doesn't grow with L
  notebooks: [table1]
test-errors:
  statement: The test errors are as printed
  notebooks: [table1, table2]
  printed: true
norms-vacuous:
  statement: Norm bounds are vacuous
  notebooks: [table1]
norms-grow:
  statement: Norm bounds grow with L
  notebooks: [table1]
norm-values:
  statement: The norm bounds are as printed
  notebooks: [table1]
  printed: true
errors-constant:
  statement: The number of errors barely varies with the seed
  notebooks: [table1]
mistakes-uniform:
  statement: Mistakes spread evenly over images
  notebooks: [fig04]
variation-values:
  statement: The variation of the error probability is as printed
  notebooks: [fig04]
  printed: true
delta2-small:
  statement: δ² is negligible
  notebooks: [delta2]
delta2-values:
  statement: δ² is as printed
  notebooks: [delta2]
  printed: true
proof-step:
  statement: The step that the proof leaves unstated holds in practice
  ours: true
  notebooks: [table2, stress_test]
