# Figure 13, at the paper's own settings. Then two more seeds of three depths, for the first 200 of the 500 epochs.
profile: cpu
dataset: fashion-mnist
train_size: all
architecture: mlp
width: 100
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
settings:
  - {epochs: 500}
  - {epochs: 200, depths: [8, 12, 16], first_seed: 1, seeds: 2}
