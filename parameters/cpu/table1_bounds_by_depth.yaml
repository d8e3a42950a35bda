# Table 1: the first column, which is a cell of Table 2, and one clean network by the recipe of the authors' code.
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
  - {recipe: text, splits: 4, guesses: [0.1]}
  - {recipe: code, splits: 1}
