# Figure 18: CONV-10-100 on Fashion-MNIST, with corrupted labels. The noise levels are our choice.
profile: paper
device: cuda
recipe: text
dataset: fashion-mnist
train_size: all
architecture: conv
width: 100
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.5, 0.75]
epochs: 500
measure_every: 10
seeds: 1
