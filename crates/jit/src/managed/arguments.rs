//! Reads the arguments of a call into the runtime.

use super::Stack;
use super::machine::{ARGUMENTS, FLOATS};

const FLOAT_ARGUMENTS: usize = 8;

/// Reads the arguments of a call in the C convention, each of 64 bits at most. The bits above a narrow one mean nothing,
/// and neither does an argument that the caller didn't pass.
///
/// # Panics
///
/// If so many are read that the next would lie beyond the caller's frame. Unless the call has a stack map, that frame
/// must have an unwind table, and arguments on the stack must be read by the calling thread.
pub struct Arguments<'s> {
    stack: &'s Stack<'s>,
    integers: usize,
    floats: usize,
    /// The addresses in the caller's frame that are left to read, once the first is needed.
    in_memory: Option<std::ops::Range<usize>>,
}

impl<'s> Arguments<'s> {
    pub(super) fn new(stack: &'s Stack<'s>) -> Arguments<'s> {
        Arguments { stack, integers: 0, floats: 0, in_memory: None }
    }

    /// The next argument, which is an integer or a pointer.
    pub fn integer(&mut self) -> u64 {
        let Some(&register) = ARGUMENTS.get(self.integers) else { return self.next_in_memory() };
        self.integers += 1;
        self.stack.register(register)
    }

    /// The bits of the next argument, which is a float.
    pub fn float(&mut self) -> u64 {
        if self.floats == FLOAT_ARGUMENTS {
            return self.next_in_memory();
        }
        let register = FLOATS + self.floats;
        self.floats += 1;
        self.stack.register(register)
    }

    fn next_in_memory(&mut self) -> u64 {
        let left = self.in_memory.get_or_insert_with(|| self.stack.callers_frame());
        assert!(left.len() >= size_of::<u64>(), "the runtime call has no more arguments");
        let address = left.start;
        left.start += size_of::<u64>();
        // SAFETY: The word lies in a frame that waits for this call.
        unsafe { (address as *const u64).read_volatile() }
    }
}
