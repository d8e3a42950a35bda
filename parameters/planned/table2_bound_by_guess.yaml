# The protocol on MNIST, by the recipe of the authors' code.
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
recipe: code
augmentation: none
epochs: 220
measure_every: 20
guesses: [0.05, 0.075, 0.1]
splits: 2
seeds: 1
retries: 5
corruptions: 1
attempts: 1
attempted_trials: all
search_epochs: 35
search_blocks: 3
