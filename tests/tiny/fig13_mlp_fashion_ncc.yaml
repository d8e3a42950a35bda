dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
batch_size: 50
epochs: 12
milestones: [0.8]
depths: [2, 3, 8]
measure_every: 4
