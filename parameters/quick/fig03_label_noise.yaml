# A demonstration, tuned to be instructive in minutes. It gives no verdicts.
# Fewer images and more epochs than elsewhere, so that the random labels get fitted.
profile: quick
dataset: mnist-sample
train_size: 2560
architecture: mlp
width: 100
depths: [8]
noise_levels: [0, 0.1, 0.25, 0.5]
epochs: 100
milestones: [0.5, 0.7, 0.85]
measure_every: 4
seeds: 1
