//! The svmfp modelling language: parser, checks and printers.
