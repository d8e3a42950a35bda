"""How much memory a probe may use to keep the training features, which saves it a second pass over them."""

KEPT_BYTES = 256 * 2**20
SHARE_OF_A_CARD = 5  # in training on a GPU, it may take one in this many of the card's bytes
