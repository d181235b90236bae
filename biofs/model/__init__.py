"""What a panel learns besides its markers: the transform of the matrix, and the model on the markers."""
