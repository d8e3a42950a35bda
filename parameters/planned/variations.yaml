# Table 2's CONV-10-50 on CIFAR-10 with one epoch of warm-up, which the authors' settings name.
dataset: cifar10
train_size: all
architecture: conv
width: 50
depths: [10]
recipe: code
augmentation: none
warmup: 1
epochs: 220
measure_every: 20
splits: 3
seeds: 1
retries: 5
