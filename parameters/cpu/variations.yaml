# The first cell of Table 2, on the runs of that table's first split, and then one change at a time.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
epochs: 200
guesses: [0.05]
corrupted_measure_every: 20
splits: 1
seeds: 1
corruptions: 1
attempts: 1
settings:
  - {recipe: text}
  - {corrupted_epochs_share: 2.5}
  - {recipe: code, epochs: 220, measure_every: 20}
  - {reading: extra-block}
  - {guesses: [0.025]}
