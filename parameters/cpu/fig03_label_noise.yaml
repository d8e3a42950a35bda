# Figure 3: a stand-in for width 400, with half of the images and the paper's optimiser.
profile: cpu
dataset: cifar10
train_size: 25000
architecture: conv
width: 50
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.75]
recipe: code
augmentation: none
epochs: 220
measure_every: 10
retries: 5
