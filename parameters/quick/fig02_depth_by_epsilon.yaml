# A demonstration, tuned to be instructive in minutes. It gives no verdicts.
profile: quick
dataset: mnist-sample
train_size: 5000
architecture: mlp
width: 100
depths: [3, 5, 8, 12]
epochs: 40
milestones: [0.5, 0.7, 0.85]
measure_every: 2
measure_last: 5
seeds: 3
