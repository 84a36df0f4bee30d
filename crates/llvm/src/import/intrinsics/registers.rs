//! Global register variables, and AArch64's system registers: `llvm.read_register` and its kin.
//!
//! A general register must be one that the allocator leaves alone, or it would hold anything.

use graver_ir::{FnAttrs, NodeData, Op, Type, Value};

use crate::import::{BodyImporter, NodeId, Result, shown};

/// The fields of AArch64's processor state that `msr` sets to a constant.
const STATE_FIELDS: [&str; 9] = ["allint", "daifclr", "daifset", "dit", "pan", "spsel", "ssbs", "tco", "uao"];

enum NamedRegister {
    StackPointer,
    FramePointer,
    /// With its number.
    Reserved(u8),
    /// With its name for the assembler.
    System(String),
}

/// A system register is named by a word, or by the five numbers that encode it.
fn system_register(name: &str) -> Option<String> {
    let numbers: Option<Vec<u8>> = name.split(':').map(|number| number.parse().ok()).collect();
    if let Some(&[op0, op1, row, column, op2]) = numbers.as_deref() {
        return Some(format!("s{op0}_{op1}_c{row}_c{column}_{op2}"));
    }
    // `__gcspr` reads this one, which version 2.40 of the assembler lacks.
    if name == "gcspr_el0" {
        return Some("s3_3_c2_c5_1".into());
    }
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_word.then(|| name.into())
}

impl BodyImporter<'_> {
    pub fn add_register_name(&mut self, node: NodeId) {
        let number = self.f.constant(Type::I32, node.into());
        self.add_plain_argument(number);
    }

    pub(super) fn read_register(&mut self, name: Value, ty: Type) -> Result<Value> {
        let word = match self.register(name, ty)? {
            NamedRegister::StackPointer => self.build().node(NodeData::new(Op::StackSave, Type::PTR), &[]),
            NamedRegister::FramePointer => self.own_frame_address(),
            NamedRegister::Reserved(number) => self.word_from(&format!("mov $0, x{number}")),
            NamedRegister::System(name) => self.word_from(&format!("mrs $0, {name}")),
        };
        let mut b = self.build();
        let word = if b.f.ty(word) == Type::PTR { b.cast(Op::PtrToInt, word, Type::I64) } else { word };
        Ok(b.resize(Op::ZExt, word, ty))
    }

    pub(super) fn write_register(&mut self, name: Value, value: Value) -> Result<()> {
        let register = self.register(name, self.f.ty(value))?;
        let word = self.build().resize(Op::ZExt, value, Type::I64);
        let mut constraint = "r";
        let template = match register {
            NamedRegister::StackPointer if self.module.is_for_x86_64() => "mov $0, %rsp".into(),
            NamedRegister::StackPointer => "mov sp, $0".into(),
            NamedRegister::FramePointer => return Err(self.unsupported("writing the frame pointer")),
            NamedRegister::Reserved(number) => format!("mov x{number}, $0"),
            NamedRegister::System(name) => {
                if STATE_FIELDS.contains(&&*name) && self.f.const_bits(word).is_some() {
                    constraint = "i";
                }
                format!("msr {name}, $0")
            }
        };
        self.assembly(&template, constraint, FnAttrs::empty(), &[word], &[]);
        Ok(())
    }

    fn word_from(&mut self, template: &str) -> Value {
        self.assembly(template, "=r", FnAttrs::empty(), &[], &[Type::I64])
    }

    fn register(&self, node: Value, ty: Type) -> Result<NamedRegister> {
        let written = self.f.const_bits(node).and_then(|node| self.declarations.register_names.get(&(node as NodeId)));
        let name = shown(written.ok_or_else(|| self.error("the intrinsic needs the name of a register"))?);
        if ty != Type::I32 && ty != Type::I64 {
            return Err(self.unsupported(format!("`{ty}` in the register `{name}`")));
        }
        let lower = name.to_ascii_lowercase();
        let number = lower.strip_prefix(['x', 'w']).and_then(|digits| digits.parse::<u8>().ok());
        let register = match (self.module.is_for_x86_64(), &*lower, number) {
            (true, "rsp" | "esp", _) | (false, "sp" | "wsp", _) => Some(NamedRegister::StackPointer),
            (true, "rbp" | "ebp", _) | (false, "fp", _) | (false, _, Some(29)) => Some(NamedRegister::FramePointer),
            (true, ..) => None,
            (false, _, Some(number)) if self.reserves(number) => Some(NamedRegister::Reserved(number)),
            (false, _, Some(number)) => {
                return Err(self.unsupported(format!("without `-ffixed-x{number}`, a global variable in `{name}`")));
            }
            (false, _, None) => system_register(&lower).map(NamedRegister::System),
        };
        register.ok_or_else(|| self.unsupported(format!("a global variable in the register `{name}`")))
    }

    fn reserves(&self, number: u8) -> bool {
        let feature = format!("reserve-x{number}");
        let features = self.declaration().cpu.map_or("", |cpu| &self.module.cpus[cpu].features);
        let last = features.rsplit(',').find(|entry| entry.get(1..) == Some(&feature));
        last.is_some_and(|entry| entry.starts_with('+'))
    }
}
