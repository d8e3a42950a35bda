# Figure 10: the runs of Figure 9.
profile: cpu
dataset: cifar10
train_size: all
architecture: mlp
width: 300
depths: [3, 5, 8, 12, 16, 20]
recipe: code
augmentation: none
epochs: 220
measure_every: 10
seeds: 3
