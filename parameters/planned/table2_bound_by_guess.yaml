# The clean CONV-10-50 of CIFAR-10's first split, by the recipe that we infer for the tables, for all 500 epochs.
# Train it with --keep-weights: its weights are to ship.
dataset: cifar10
train_size: all
architecture: conv
width: 50
depths: [10]
recipe: code
augmentation: none
epochs: 500
measure_every: 20
splits: 1
seeds: 1
retries: 5
