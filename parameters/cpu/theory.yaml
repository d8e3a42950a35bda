# Small MLPs on ever more random labels.
profile: cpu
dataset: mnist-sample
architecture: mlp
width: 32
depths: [1, 2, 3, 4, 5, 6]
epochs: 200
milestones: [0.5, 0.7, 0.85]
seeds: 2
settings:
  - {train_size: 130, noise_levels: [1]}
  - {train_size: 260, noise_levels: [1]}
  - {train_size: 520, noise_levels: [1]}
  - {train_size: 1040, noise_levels: [1]}
  - {train_size: 1560, noise_levels: [1]}
  - {train_size: 2080, noise_levels: [1]}
  - {train_size: 1300, noise_levels: [0, 0.1, 0.25, 0.5]}
