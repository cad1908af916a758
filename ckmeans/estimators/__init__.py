"""Parameters, fitted attributes, scikit-learn's protocol and saving."""
