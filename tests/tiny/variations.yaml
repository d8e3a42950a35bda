dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
batch_size: 50
milestones: [0.8]
epsilon: 0.05
epochs: 12
corrupted_measure_every: 4
splits: 1
seeds: 1
corruptions: 1
attempts: 1
depths: [3]
guesses: [0.5]
settings:
  - {recipe: text}
  - {corrupted_epochs_share: 2}
  - {recipe: code}
  - {reading: extra-block}
  - {guesses: [0.2]}
