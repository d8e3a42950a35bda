dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
batch_size: 50
search_epochs: 40
epochs: 12
milestones: [0.8]
epsilon: 0.05
splits: 2
seeds: 2
corruptions: 1
attempts: 2
depths: [3]
guesses: [0.05, 0.5]
reading: both
