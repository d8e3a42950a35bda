# Every number taken from Galanti, Galanti and Ben-Shaul, "Comparative Generalization Bounds for Deep
# Neural Networks", TMLR 2023. They are shown beside measurements, and never feed one.

figure1:
  dataset: cifar10
  network: CONV-L-400
  separable_from_layer: 8
  # Final train NCC accuracy of layers 1 to 8, by L. Model-read from the picture, to about 0.01.
  accuracy:
    3: [0.36, 0.41, 0.84]
    5: [0.37, 0.46, 0.58, 0.71, 1.00]
    8: [0.36, 0.45, 0.56, 0.72, 0.93, 0.97, 0.95, 1.00]
    12: [0.36, 0.46, 0.58, 0.76, 0.93, 0.98, 0.99, 0.99]
    16: [0.36, 0.46, 0.57, 0.75, 0.92, 0.97, 0.99, 1.00]
    20: [0.36, 0.45, 0.58, 0.77, 0.92, 0.97, 0.99, 0.99]

figure3:
  network: CONV-10-400
  layer: 6
  accuracy: 0.98  # that layer is above this when clean, and below it from `noise_from`
  noise_from: 0.25
  noise_listed: [0.0, 0.1, 0.75]
  epsilon: 0.02
  depth_clean: 5
  depth_noisy: 6

figure4:
  network: CONV-10-50
  networks: 5000
  variation: {mnist: 0.5204, fashion-mnist: 0.42}

table1:
  - dataset: mnist
    network: [CONV-10-50, CONV-12-50, CONV-15-50]
    test_error: [0.0075, 0.0074, 0.0074]
    test_deviation: [0.0006, 0.0009, 0.0008]
    guess: 0.1
    bound: [0.1, 0.1, 0.1]
    l1_inf: [8.911e+14, 1.74e+17, 2.13e+22]
    l3_1_5: [5.462e+05, 1.6e+06, 1.308e+06]
    frobenius: [1.848e+06, 8.194e+06, 2.216e+07]
    spec_l1: [2.861e+05, 6.412e+05, 9.566e+05]
    spec_fro: [3.948e+03, 1.1199e+04, 1.538e+04]
  - dataset: fashion-mnist
    network: [CONV-10-100, CONV-12-100, CONV-15-100]
    test_error: [0.0996, 0.0996, 0.0996]
    test_deviation: [0.0026, 0.003, 0.0024]
    guess: 0.2
    bound: [0.2, 0.2, 0.2]
    l1_inf: [3.613e+17, 9.145e+18, 4.088e+22]
    l3_1_5: [7.523e+07, 6.997e+07, 2.636e+08]
    frobenius: [2.486e+08, 2.335e+08, 1.585e+09]
    spec_l1: [4.706e+06, 3.516e+06, 3.176e+06]
    spec_fro: [4.0229e+04, 2.884e+04, 2.543e+04]
  - dataset: cifar10
    network: [CONV-16-100, CONV-18-100, CONV-20-100]
    test_error: [0.2659, 0.2653, 0.2648]
    test_deviation: [0.0144, 0.0057, 0.0045]
    guess: 0.4
    bound: [0.66, 0.66, 0.53]
    l1_inf: [1.076e+23, 6.682e+28, 2.758e+35]
    l3_1_5: [4.633e+08, 2.275e+09, 5.061e+09]
    frobenius: [1.967e+09, 1.442e+10, 3.038e+11]
    spec_l1: [1.19e+07, 1.449e+08, 1.272e+10]
    spec_fro: [9.4833e+04, 1.011e+06, 1.033e+08]
  - dataset: cifar10
    network: [CONVRES-10-50, CONVRES-12-50, CONVRES-15-50]
    test_error: [0.2903, 0.2862, 0.2804]
    test_deviation: [0.0049, 0.0067, 0.0044]
    guess: 0.4
    bound: [0.4, 0.4, 0.4]

table2:
  - {dataset: mnist, network: CONV-10-50, test_error: 0.0075, guess: [0.05, 0.075, 0.1], bound: [1.05, 0.475, 0.1]}
  - {dataset: fashion-mnist, network: CONV-10-100, test_error: 0.0996, guess: [0.05, 0.15, 0.2], bound: [1.05, 0.75, 0.2]}
  - {dataset: cifar10, network: CONV-16-100, test_error: 0.2676, guess: [0.4, 0.45, 0.5], bound: [0.66, 0.72, 0.7]}
  - {dataset: cifar10, network: CONVRES-10-50, test_error: 0.29, guess: [0.1, 0.4, 0.5], bound: [0.4, 0.4, 0.5]}

table3:
  - dataset: [mnist, fashion-mnist, cifar10]
    network: [CONV-15-50, CONV-15-100, CONVRES-15-50]
    test_error: [0.0074, 0.0996, 0.2804]
    bound: [0.1, 0.2, 0.4]

# Table 3 quotes these from other papers.
earlier_bounds:
  - {work: "Dziugaite and Roy, 2017", method: dziugaite-roy, dataset: [mnist], network: MLP-2-300, test_error: 0.015, bound: 0.17, note: "two classes: digits 0–4 against 5–9"}
  - {work: "Biggs and Guedj, 2022", method: biggs-guedj, dataset: [mnist, fashion-mnist], network: MLP-2-H, test_error: [0.043, 0.153], bound: [0.693, 0.976], note: width not given}
  - {work: "Zhou et al., 2019", method: zhou, dataset: [mnist], network: LeNet-5, bound: 0.46, note: test error not given}

# Two methods that Table 3 leaves out. Neither value could be confirmed in its paper.
other_bounds:
  - {work: "Pérez-Ortiz et al., 2021", method: perez-ortiz, dataset: [mnist], bound: 0.0279, note: the published value is unconfirmed}
  - {work: "RATT (Garg et al., 2021)", method: ratt, dataset: [mnist, fashion-mnist], bound: .nan, note: no published value is confirmed}

# From Biggs and Guedj's result files, in GitHub's biggs/shallow-nets: ten seeds at the quoted runs' settings, and the
# quoted runs again with a prior that is learnt on 60% of the data.
biggs_and_guedj:
  - dataset: [mnist, fashion-mnist]
    mean: [0.725, 0.994]
    deviation: [0.040, 0.014]
    with_a_learnt_prior: [0.293, 0.568]

delta2:
  - network: CONV-10-50
    guess: [0.01, 0.05, 0.1, 0.15]
    alpha: [4, 1, 0.5, 0.3333]
    delta2: [0.0, 0.1, 0.4, 1.0]

protocol: {splits: 5, corruptions: 3, attempts: 5, alpha: 1}
proposition3: {guess_below: 0.5, alpha_below: 1}
