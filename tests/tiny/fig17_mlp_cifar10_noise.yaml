dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
batch_size: 50
epochs: 12
milestones: [0.8]
depths: [3]
measure_every: 4
noise_levels: [0, 0.2, 0.5]
