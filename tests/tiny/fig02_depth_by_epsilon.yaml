dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
batch_size: 50
epochs: 12
milestones: [0.8]
depths: [2, 3]
measure_last: 2
seeds: 2
