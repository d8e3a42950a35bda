# Figure 14: MLP-L-100 on Fashion-MNIST. The depths are our choice, after Figure 1's.
profile: paper
device: cuda
recipe: text
dataset: fashion-mnist
train_size: all
architecture: mlp
width: 100
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
