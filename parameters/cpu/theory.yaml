# The clean network of Table 2's first split, for the repaired depth. The notebook adds the other recorded ones.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
epochs: 200
splits: 1
seeds: 1
