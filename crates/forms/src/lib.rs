//! Symbolic duals and fractional-program reformulations of svmfp models.
