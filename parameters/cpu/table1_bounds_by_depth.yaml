# Table 1. On MNIST: the column that is a cell of Table 2; the depths, side by side on the first split; and two clean
# networks by the recipe of the authors' code. On Fashion-MNIST, and on CIFAR-10: the first column, as Table 2 has it.
# Last, CIFAR-10's CONV-10-50 by all three recipes, as a test of the inferred one: with augmentation by the text and by
# the code, and without it for the paper's 500 epochs.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
epochs: 200
corrupted_measure_every: 20
seeds: 1
corruptions: 3
attempts: 1
attempted_trials: 2
search_epochs: 35
search_blocks: 3
settings:
  - {recipe: text, splits: 5, guesses: [0.1]}
  - {recipe: text, splits: 1, guesses: [0.1], depths: [10, 12, 15], attempted_trials: 0}
  - {recipe: code, epochs: 220, measure_every: 20, retries: 5, splits: 2}
  - {dataset: fashion-mnist, width: 100, splits: 1, corruptions: 1, guesses: [0.2], attempted_trials: 0}
  - dataset: cifar10
    recipe: code
    augmentation: none
    epochs: 220
    measure_every: 20
    retries: 5
    guesses: [0.4]
    splits: 3
    corruptions: 1
    attempted_trials: 0
    search_blocks: 8
  - dataset: cifar10
    width: 100
    depths: [16]
    recipe: code
    augmentation: none
    epochs: 220
    measure_every: 20
    retries: 5
    guesses: [0.4]
    splits: 1
    corruptions: 1
    attempted_trials: 0
    search_blocks: 5
  - dataset: cifar10
    architecture: convres
    recipe: code
    augmentation: none
    epochs: 500
    measure_every: 20
    retries: 5
    guesses: [0.4]
    splits: 1
    corruptions: 1
    attempted_trials: 0
    search_blocks: 8
  - {dataset: cifar10, recipe: text, measure_every: 20, retries: 5, splits: 1}
  - {dataset: cifar10, recipe: code, epochs: 220, measure_every: 20, retries: 5, splits: 1}
  - dataset: cifar10
    recipe: code
    augmentation: none
    epochs: 500
    measure_every: 20
    retries: 5
    guesses: [0.4]
    splits: 1
    corruptions: 1
    attempted_trials: 0
    search_blocks: 5
    search_epochs: 45
