# Figure 17: MLP-10-500 on CIFAR-10, with corrupted labels. The noise levels are our choice.
profile: paper
device: cuda
recipe: code
augmentation: none  # with the text's augmentation these networks don't fit, and the paper says that they separate
dataset: cifar10
train_size: all
architecture: mlp
width: 500
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.5, 0.75]
epochs: 500
measure_every: 10
seeds: 1
