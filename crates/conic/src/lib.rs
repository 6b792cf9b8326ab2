//! Sparse conic standard form of svmfp models, solved by Clarabel.
