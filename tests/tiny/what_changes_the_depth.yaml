dataset: mnist-sample
train_size: 100
architecture: mlp
width: 24
depths: [2]
batch_size: 20
epochs: 8
grid: {optimizer: [sgd, adam], warmup: [0, 2]}
