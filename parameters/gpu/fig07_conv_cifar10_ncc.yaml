# Figure 7: CONV-L-400 on CIFAR-10. The depths are our choice, after Figure 1's.
# It is shortened, in bfloat16, and has one seed.
profile: gpu
device: cuda
precision: bfloat16
recipe: code
dataset: cifar10
train_size: all
architecture: conv
width: 400
depths: [3, 5, 8, 12, 16, 20]
epochs: 220
measure_every: 20
seeds: 1
retries: 5
