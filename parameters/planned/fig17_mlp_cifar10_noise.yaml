# Figure 17 with three seeds.
dataset: cifar10
train_size: all
architecture: mlp
width: 500
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.5, 0.75]
recipe: code
augmentation: none
epochs: 220
measure_every: 10
seeds: 3
retries: 5
