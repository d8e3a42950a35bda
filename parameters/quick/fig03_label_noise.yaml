# A demonstration, tuned to be instructive in minutes. It gives no verdicts.
# Fewer images and more epochs than elsewhere, so that the random labels get fitted.
profile: quick
dataset: mnist-sample
train_size: 1280
architecture: mlp
width: 100
depths: [8]
noise_levels: [0, 0.1, 0.25]
epochs: 200
milestones: [0.5, 0.7, 0.85]
measure_every: 8
seeds: 1
