"""One region to one cuboid and its covariance. It knows no other box."""
