# Figure 15: CONV-10-400 on CIFAR-10, with corrupted labels. The noise levels are our choice.
# It is shortened, in bfloat16, and has one seed.
profile: gpu
device: cuda
precision: bfloat16
recipe: code
dataset: cifar10
train_size: all
architecture: conv
width: 400
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.5, 0.75]
epochs: 220
measure_every: 20
seeds: 1
retries: 5
