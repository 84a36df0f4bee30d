//! Small programs that the optimizer once got wrong.
