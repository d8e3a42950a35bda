# Figure 1: a stand-in for width 400, with half of the images and the paper's optimiser.
profile: cpu
dataset: cifar10
train_size: 25000
architecture: conv
width: 50
depths: [3, 5, 8, 12, 16]
recipe: code
augmentation: none
epochs: 220
measure_every: 10
retries: 5
