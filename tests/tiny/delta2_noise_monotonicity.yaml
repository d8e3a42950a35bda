dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
batch_size: 50
epochs: 12
milestones: [0.8]
epsilon: 0.05
splits: 2
depths: [3]
guesses: [0.05, 0.5]
