# A demonstration, tuned to be instructive in minutes. It gives no verdicts.
profile: quick
dataset: mnist-sample
train_size: 5000
architecture: mlp
width: 100
depths: [3]
epochs: 20
seeds: 16
