# Figure 18: CONV-10-100 on Fashion-MNIST, with corrupted labels. The noise levels are our choice.
# It is shortened, in bfloat16, and has one seed.
profile: gpu
device: cuda
precision: bfloat16
recipe: text
dataset: fashion-mnist
train_size: all
architecture: conv
width: 100
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.5, 0.75]
epochs: 200
measure_every: 20
seeds: 1
retries: 5
