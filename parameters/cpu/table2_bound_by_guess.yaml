# Table 2: the paper's own network on MNIST. The protocol runs on the first two trials of each cell, with one attempt.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
epochs: 200
guesses: [0.05, 0.075, 0.1]
corrupted_measure_every: 20
splits: 4
seeds: 1
corruptions: 3
once_corrupted: [0.05, 0.075]
attempts: 1
attempted_trials: 2
search_epochs: 35
search_blocks: 3
