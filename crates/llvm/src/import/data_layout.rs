//! A module's data layout. Its alignments of integers are honoured; all else must be as graver's targets have it.

use graver_ir::{Align, Diagnostic, Loc, Type};

use super::{Result, shown};

const INTEGER_WIDTHS: [u64; 5] = [8, 16, 32, 64, 128];

#[derive(Clone, Copy)]
pub struct DataLayout {
    /// For each of `INTEGER_WIDTHS`. Another width takes that of the next larger one, or else of the largest.
    integers: [Align; INTEGER_WIDTHS.len()],
}

/// That of both targets, for a module that states none.
impl Default for DataLayout {
    fn default() -> DataLayout {
        DataLayout { integers: INTEGER_WIDTHS.map(|bits| Align::new(bits / 8)) }
    }
}

impl DataLayout {
    pub fn parse(text: &str, loc: Loc) -> Result<DataLayout> {
        if text.is_empty() {
            return Ok(DataLayout::default());
        }
        let mut stated = [None; INTEGER_WIDTHS.len()];
        for spec in text.split('-') {
            if take_spec(spec, &mut stated) != Some(true) {
                let construct = format!("a data layout with `{}`", shown(spec.as_bytes()));
                let help = "graver's targets are x86-64 and AArch64";
                return Err(Diagnostic::unsupported(loc, construct).with_help(help));
            }
        }
        // LLVM's defaults, of which the one for `i128` was x86-64's before LLVM 18.
        let [byte, half, word, double, quad] = stated;
        let double = double.unwrap_or(Align::new(4));
        let integers = [
            byte.unwrap_or(Align::BYTE),
            half.unwrap_or(Align::new(2)),
            word.unwrap_or(Align::new(4)),
            double,
            quad.unwrap_or(double),
        ];
        Ok(DataLayout { integers })
    }

    /// The ABI alignment of a scalar or a vector.
    #[inline]
    pub fn align_of(&self, ty: Type) -> Align {
        let natural = Align::new(u64::from(ty.store_size()).next_power_of_two());
        if ty.is_scalar_int() {
            self.integers[(natural.log2() as usize).min(INTEGER_WIDTHS.len() - 1)]
        } else {
            natural
        }
    }
}

/// Whether graver can honour a specification; `None` if it can't even read it. Notes an integer's alignment.
fn take_spec(spec: &str, integers: &mut [Option<Align>]) -> Option<bool> {
    // The triple decides how names are mangled. Native widths only steer heuristics, and no pass turns a pointer
    // outside address space 0 into an integer.
    if spec == "e" || spec.starts_with(['m', 'n', 'F']) {
        return Some(true);
    }
    let (letter, rest) = spec.split_at_checked(1)?;
    let parse = |field: &str| if field.is_empty() { Some(0) } else { field.parse::<u64>().ok() };
    let numbers: Vec<u64> = rest.split(':').map(parse).collect::<Option<_>>()?;
    // An alignment may be followed by a preferred one, which nothing may count on.
    Some(match (letter, &numbers[..]) {
        ("i", &[1 | 8, align, ..]) => align == 8,
        ("i", &[bits, align @ (8 | 16 | 32 | 64 | 128), ..]) if align <= bits => {
            integers[INTEGER_WIDTHS.iter().position(|&width| width == bits)?] = Some(Align::new(align / 8));
            true
        }
        ("f" | "v", &[bits, align, ..]) => Some(align) == bits.checked_next_power_of_two(),
        // Pointers into these two spaces are refused where they are used.
        ("p", &[270 | 271, ..]) => true,
        ("p", &[_, 64, 64] | &[_, 64, 64, _] | &[_, 64, 64, _, 64]) => true,
        ("a", &[0, 0 | 8, ..]) => true,
        ("S", &[0 | 128]) => true,
        ("A" | "P" | "G", &[0]) => true,
        _ => false,
    })
}
