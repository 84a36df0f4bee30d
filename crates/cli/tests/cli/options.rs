//! Attributes, module flags and clang's flags are honoured or refused.
