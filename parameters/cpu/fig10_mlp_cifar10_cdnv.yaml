# Figure 10: the paper's MLP-L-300 on CIFAR-10, for the first 200 of its 500 epochs.
profile: cpu
dataset: cifar10
train_size: all
architecture: mlp
width: 300
depths: [3, 5, 8, 12, 16]
epochs: 200
measure_every: 10
