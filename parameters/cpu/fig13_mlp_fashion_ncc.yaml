# Figure 13, at the paper's own settings.
profile: cpu
dataset: fashion-mnist
train_size: all
architecture: mlp
width: 100
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
