# Figure 9: the paper's MLP-L-300 on CIFAR-10, by the authors' code without augmentation, for 220 of its 500 epochs.
profile: cpu
dataset: cifar10
train_size: all
architecture: mlp
width: 300
depths: [3, 5, 8, 12, 16, 20]
recipe: code
augmentation: none
epochs: 220
measure_every: 10
seeds: 3
