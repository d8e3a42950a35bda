"""What runs inside the notebooks, and what executes, checks and publishes them."""
