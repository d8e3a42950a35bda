# Figure 10: MLP-L-300 on CIFAR-10. The depths are our choice, after Figure 1's.
profile: paper
device: cuda
recipe: code
augmentation: none  # with the text's augmentation these networks don't fit, and the paper says that they separate
dataset: cifar10
train_size: all
architecture: mlp
width: 300
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
