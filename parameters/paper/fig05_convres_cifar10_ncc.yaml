# Figure 5: CONVRES-L-500 on CIFAR-10. The depths are our choice, after Figure 1's.
profile: paper
device: cuda
recipe: code  # the printed curves step at the epochs of the authors' code
dataset: cifar10
train_size: all
architecture: convres
width: 500
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
