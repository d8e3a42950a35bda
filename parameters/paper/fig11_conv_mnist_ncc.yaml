# Figure 11: CONV-L-50 on MNIST. The depths are our choice, after Figure 1's.
profile: paper
device: cuda
recipe: text
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
