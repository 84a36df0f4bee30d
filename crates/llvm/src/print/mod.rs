//! Prints the graph as the text of LLVM 22, which reads back to an equal graph.
//!
//! The graph has no aggregates and no names for values, so memory is spelled in bytes and values are numbered.
//! Intrinsics have neither declarations nor suffixes for their types: LLVM infers both.

mod attributes;
mod calls;
mod constants;
mod debug;
mod globals;
mod instructions;
mod metadata;

use std::collections::BTreeSet;
use std::fmt::{self, Display, from_fn};

use graver_ir::{Bodies, EntitySet, Function, Module, SymbolId, Value};

use crate::text::is_name_byte;
use instructions::FunctionPrinter;

/// Appends formatted text to a `String`, which can't fail.
macro_rules! emit {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut $out, format_args!($($format)*));
    }};
}
use emit;

/// The module, and what printing its functions has found that it must declare.
struct ModulePrinter<'a> {
    module: &'a Module,
    /// The labels whose block is gone.
    lost_labels: EntitySet<SymbolId>,
    declarations: BTreeSet<String>,
    metadata: metadata::UsedMetadata,
    nodes: metadata::NumberedNodes,
    /// Only if the whole module is printed.
    debug: Option<debug::DebugNodes<'a>>,
}

impl<'a> ModulePrinter<'a> {
    fn new(module: &'a Module) -> ModulePrinter<'a> {
        ModulePrinter {
            module,
            lost_labels: EntitySet::new(),
            declarations: BTreeSet::new(),
            metadata: Default::default(),
            nodes: metadata::NumberedNodes::after_tables(module),
            debug: None,
        }
    }

    fn debug_printer(&mut self) -> Option<debug::DebugPrinter<'_, 'a>> {
        Some(debug::DebugPrinter { known: self.debug.as_mut()?, nodes: &mut self.nodes })
    }
}

/// Leaves out dead symbols. A function without a body prints as a declaration.
pub fn print_module(module: &Module, bodies: &Bodies) -> String {
    let mut out = String::new();
    let mut printer = ModulePrinter::new(module);
    printer.debug = module.debug.as_deref().map(|debug| debug::DebugNodes::new(debug, &mut printer.nodes));
    printer.write_module(&mut out, bodies);
    out
}

/// Just the definition, which may be one that the verifier would reject.
pub fn print_function(module: &Module, symbol: SymbolId, f: &Function) -> String {
    let mut out = String::new();
    FunctionPrinter::write(&mut ModulePrinter::new(module), &mut out, symbol, f);
    out
}

/// Gives `take` the lines of each instruction, with values and blocks numbered as the graph has them.
pub fn print_instructions(module: &Module, f: &Function, take: impl FnMut(Value, &str)) {
    FunctionPrinter::each_instruction(&mut ModulePrinter::new(module), f, take);
}

fn quoted(text: &[u8]) -> impl Display {
    from_fn(move |out| {
        out.write_str("\"")?;
        for &byte in text {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => fmt::Write::write_char(out, byte.into())?,
                _ => write!(out, "\\{byte:02X}")?,
            }
        }
        out.write_str("\"")
    })
}

/// A name to follow a sigil, in quotes if it needs them.
fn identifier(name: &[u8]) -> impl Display {
    let is_plain = name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(|&b| is_name_byte(b));
    from_fn(move |out| if is_plain { String::from_utf8_lossy(name).fmt(out) } else { quoted(name).fmt(out) })
}

/// The items, with commas between them.
fn list<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    from_fn(move |out| {
        for (index, item) in items.clone().into_iter().enumerate() {
            write!(out, "{}{item}", when(index > 0, ", "))?;
        }
        Ok(())
    })
}

fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}
