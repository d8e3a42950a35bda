# Figure 13, at the paper's own settings, for the depths that are recorded. The paper profile adds 12 and 16.
profile: cpu
dataset: fashion-mnist
train_size: all
architecture: mlp
width: 100
depths: [3, 5, 8, 20]
epochs: 500
measure_every: 10
seeds: 1
