# Figure 17: the paper's network, by the authors' code without augmentation, for 220 of its 500 epochs.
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
retries: 5
