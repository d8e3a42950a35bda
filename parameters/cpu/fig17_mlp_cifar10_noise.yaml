# Figure 17: the paper's network, for the first 200 of its 500 epochs.
profile: cpu
dataset: cifar10
train_size: all
architecture: mlp
width: 500
depths: [10]
noise_levels: [0, 0.25, 0.75]
epochs: 200
measure_every: 10
