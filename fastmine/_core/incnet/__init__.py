"""IncNet's networks: their output, their Kalman filter and their changes of structure."""
