# Table 2 on CIFAR-10, by the recipe that most likely made it: the authors' code, without augmentation.
# CONVRES-10-50 gets the paper's 500 epochs, since after 220 it doesn't separate, and its NCC error is still falling.
# The last entry is the protocol on MNIST by the code's recipe.
dataset: cifar10
train_size: all
architecture: conv
width: 50
depths: [10]
recipe: code
augmentation: none
epochs: 220
measure_every: 20
guesses: [0.1, 0.4, 0.5]
splits: 1
seeds: 1
retries: 5
corruptions: 1
attempts: 1
attempted_trials: 0
search_epochs: 35
settings:
  - {architecture: convres, epochs: 500, search_blocks: 8}
  - {dataset: mnist, guesses: [0.05, 0.075, 0.1], splits: 2, attempted_trials: all, search_blocks: 3}
