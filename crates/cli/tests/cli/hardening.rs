//! Stack protectors, probes and control-flow protection, beside clang's.
