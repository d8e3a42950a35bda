# Figure 7: CONV-L-400 on CIFAR-10. The depths are our choice, after Figure 1's.
profile: paper
device: cuda
recipe: code  # the printed curves step at the epochs of the authors' code
dataset: cifar10
train_size: all
architecture: conv
width: 400
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
measure_last: 20  # as Figure 2 needs, which then shares these runs
seeds: 1
