//! A problem joined with data: the evaluator of svmfp expressions.
