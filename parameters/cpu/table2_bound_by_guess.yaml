# Table 2: the paper's own networks. On MNIST the protocol runs on the first two trials of each cell, with one attempt,
# once by the paper's text and once by its authors' code.
# Fashion-MNIST has one trial for each cell, which is only searched, and so has CIFAR-10's CONV-16-100. Its "CONVRES-10-50"
# has three as the authors' code computes it, which is CONV-10-50, and one as the appendix defines it. That has two
# entries, since its runs of 500 and of 220 epochs are different networks: in the shorter one the first seed died.
# The last two entries are augmented and stop before the last drop in the rate, so they are stand-ins.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
epochs: 200
guesses: [0.05, 0.075, 0.1]
corrupted_measure_every: 20
splits: 5
seeds: 1
corruptions: 3
once_corrupted: [0.05, 0.075]
attempts: 1
attempted_trials: 2
search_epochs: 35
search_blocks: 3
settings:
  - {dataset: mnist}
  - {dataset: mnist, recipe: code, epochs: 220, measure_every: 20, retries: 5, splits: 2, corruptions: 1}
  - dataset: fashion-mnist
    width: 100
    guesses: [0.05, 0.15, 0.2]
    splits: 1
    corruptions: 1
    once_corrupted: []
    attempted_trials: 0
  - dataset: cifar10
    recipe: code
    augmentation: none
    epochs: 220
    measure_every: 20
    retries: 5
    guesses: [0.1, 0.4, 0.5]
    splits: 3
    corruptions: 1
    once_corrupted: []
    attempted_trials: 0
    search_blocks: 8
  - dataset: cifar10
    architecture: convres
    recipe: code
    augmentation: none
    epochs: 500
    measure_every: 20
    retries: 5
    guesses: [0.1, 0.4, 0.5]
    splits: 1
    corruptions: 1
    once_corrupted: []
    attempted_trials: 0
    search_blocks: 8
  - dataset: cifar10
    architecture: convres
    recipe: code
    augmentation: none
    epochs: 220
    measure_every: 20
    retries: 5
    guesses: [0.1, 0.4, 0.5]
    splits: 1
    corruptions: 1
    once_corrupted: []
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
    guesses: [0.4, 0.45, 0.5]
    splits: 1
    corruptions: 1
    once_corrupted: []
    attempted_trials: 0
    search_blocks: 5
  - dataset: cifar10
    width: 100
    depths: [16]
    recipe: code
    guesses: [0.4, 0.45, 0.5]
    splits: 1
    corruptions: 1
    once_corrupted: []
    attempted_trials: 0
    search_blocks: 5
  - dataset: cifar10
    architecture: convres
    recipe: code
    guesses: [0.1, 0.4, 0.5]
    splits: 1
    corruptions: 1
    once_corrupted: []
    attempted_trials: 0
    search_blocks: 8
