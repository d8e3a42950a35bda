# A demonstration, tuned to be instructive in minutes. It gives no verdicts.
# Its runs are among Table 2's.
profile: quick
dataset: mnist-sample
train_size: 5000
architecture: mlp
width: 100
depths: [5]
epochs: 40
milestones: [0.5, 0.7, 0.85]
splits: 2
seeds: 2
corruptions: 1
attempts: 2
guesses: [0.01, 0.05, 0.2]
search_epochs: 12
search_blocks: 3
