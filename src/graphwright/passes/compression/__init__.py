"""`--weights`: storing the matrices of products and embeddings in 8 or 4 bits."""
