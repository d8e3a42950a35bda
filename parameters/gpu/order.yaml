# What is trained first, since it decides the most claims for its time. The notebooks' other runs follow.
# An entry names a notebook, and may pick some of its runs by depth or by noise level.
- {notebook: fig01, depths: [8]}
- {notebook: fig01, depths: [12]}
- {notebook: fig01, depths: [5]}
- {notebook: fig03, noise_levels: [0, 0.25]}
- {notebook: fig18}
- {notebook: delta2}
