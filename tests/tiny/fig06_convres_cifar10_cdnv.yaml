dataset: mnist-sample
train_size: 100
architecture: convres
width: 4
batch_size: 50
epochs: 2
milestones: [0.8]
depths: [1, 2]
measure_every: 1
