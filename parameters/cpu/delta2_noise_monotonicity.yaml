# The paper's splits and noise levels, with the MLP that stands in for MNIST in Table 2.
profile: cpu
dataset: mnist
train_size: 5000
architecture: mlp
width: 100
depths: [10]
epochs: 40
milestones: [0.5, 0.7, 0.85]
splits: 10
guesses: [0.01, 0.05, 0.1, 0.15, 0.2]
