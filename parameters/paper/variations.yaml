# Not in the paper: the first cell of its Table 2, and then one change at a time.
profile: paper
device: cuda
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
epochs: 500
guesses: [0.05]
corrupted_measure_every: 20
splits: 5
seeds: 5
corruptions: 3
attempts: 5
settings:
  - {recipe: text}
  - {corrupted_epochs_share: 2.5}
  - {recipe: code}
  - {reading: extra-block}
  - {guesses: [0.025]}
