# Figure 3: CONV-10-400 on CIFAR-10, with corrupted labels. The noise levels are our choice.
profile: paper
device: cuda
recipe: code  # the printed curves step at the epochs of the authors' code
dataset: cifar10
train_size: all
architecture: conv
width: 400
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.5, 0.75]
epochs: 500
measure_every: 10
seeds: 1
