# Figure 12: the networks of Figure 11, for the first 200 of its 500 epochs.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [3, 5, 8, 10, 12]
epochs: 200
measure_every: 20
measure_last: 20
