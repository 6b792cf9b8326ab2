//! Compile, solve and certify margin models written as a primal.
