"""What is measured on each picture, real or synthetic."""
