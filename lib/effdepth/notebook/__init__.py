"""What runs inside the notebooks: `Article`, and the pictures and tables that they share."""
