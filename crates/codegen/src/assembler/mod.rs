//! Branch relaxation: collects machine code whose branches and padding get their sizes at the end.
//!
//! Every branch starts short. Rounds of measuring lengthen those that don't reach, and nothing ever shrinks, so it
//! ends. Until then all offsets are *raw*: they count a branch, a padding or a text as one byte.

pub(crate) mod tails;

use std::sync::Arc;

use graver_ir::analysis::refill;
use graver_ir::{Align, Diagnostic, Loc};
use graver_platform::RelocKind;

use crate::inline_asm::{Assembled, Statement, TextAssembler, alignment_only};
use crate::{ChunkReloc, CompiledFunction, RelocTarget, UnwindStep};

/// After this many rounds every branch is made long.
const MAX_ROUNDS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Label(pub(crate) u32);

/// How a target writes branches. `kind` is its own; a distance counts from the start of the branch.
pub trait BranchFormat {
    fn size(kind: u32, is_long: bool) -> u32;
    fn short_reaches(kind: u32, distance: i64) -> bool;
    fn write(kind: u32, is_long: bool, distance: i64, out: &mut Vec<u8>);
    /// Writes a long branch whose last four bytes are to be relocated, and returns how, with what to add to the target.
    fn write_relocated(kind: u32, out: &mut Vec<u8>) -> (RelocKind, i64);
    fn write_padding(bytes: usize, out: &mut Vec<u8>);
}

/// Code whose size is not known at first.
#[derive(Clone, Copy)]
enum FragmentKind {
    Branch {
        kind: u32,
        target: Label,
        is_long: bool,
    },
    /// Skipped if it would take more than `limit` bytes.
    Padding {
        align: Align,
        limit: u8,
    },
    /// The inline assembly with this number. The fragment before it is its padding.
    Text(u32),
}

#[derive(Clone, Copy)]
struct Fragment {
    raw: u32,
    /// One, unless it also stands for code that was removed.
    raw_size: u32,
    content: FragmentKind,
}

#[derive(Clone, Copy, Default)]
struct LabelPosition {
    raw: u32,
    fragments_before: u32,
}

enum StatementBody {
    /// The text with this number.
    Text(usize),
    /// Comments and alignment, which need no assembler.
    Remark(Arc<Assembled>),
}

struct PendingStatement {
    start: Label,
    loc: Loc,
    body: StatementBody,
    exits: Vec<Label>,
}

#[derive(Default)]
pub struct Assembler {
    pub bytes: Vec<u8>,
    pub(crate) relocs: Vec<ChunkReloc>,
    pub(crate) unwind: Vec<(u32, UnwindStep)>,
    fragments: Vec<Fragment>,
    /// For each fragment, and for the end, how much the code before it has grown.
    growth: Vec<i32>,
    labels: Vec<LabelPosition>,
    /// The raw offset of the label that was bound last.
    last_bound: u32,
    /// Where the cold part starts, if there is one.
    cold_start: Option<Label>,
    align: Align,
    texts: Vec<(Vec<u8>, Loc)>,
    assembled: Vec<Arc<Assembled>>,
    /// All inline assembly but the blank.
    statements: Vec<PendingStatement>,
}

impl Assembler {
    /// Labels below `labels` exist from the start.
    pub(crate) fn reset(&mut self, labels: usize) {
        self.bytes.clear();
        self.relocs.clear();
        self.unwind.clear();
        self.fragments.clear();
        self.texts.clear();
        self.statements.clear();
        refill(&mut self.labels, labels, LabelPosition::default());
        self.last_bound = 0;
        self.cold_start = None;
        self.align = Align::BYTE;
    }

    #[inline]
    pub fn here(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(LabelPosition::default());
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.last_bound = self.here();
        self.labels[label.0 as usize] =
            LabelPosition { raw: self.here(), fragments_before: self.fragments.len() as u32 };
    }

    #[inline]
    pub fn branch(&mut self, kind: u32, target: Label) {
        self.add_fragment(FragmentKind::Branch { kind, target, is_long: false });
    }

    /// What follows may be placed apart, so nothing may fall into it.
    pub(crate) fn start_cold_part(&mut self) {
        let start = self.new_label();
        self.bind(start);
        self.cold_start = Some(start);
    }

    #[inline]
    fn is_cold(&self, raw: u32) -> bool {
        self.cold_start.is_some_and(|start| raw >= self.labels[start.0 as usize].raw)
    }

    /// Whether the branch in this fragment leads from one part to the other.
    #[inline]
    fn crosses(&self, fragment: usize, target: Label) -> bool {
        self.is_cold(self.fragments[fragment].raw) != self.is_cold(self.labels[target.0 as usize].raw)
    }

    /// The part that a label is in, and its final offset in that.
    pub(crate) fn part_and_offset(&self, label: Label) -> (RelocTarget, i64) {
        match self.cold_start {
            Some(start) if self.is_cold(self.labels[label.0 as usize].raw) => {
                (RelocTarget::ColdCode, (self.offset(label) - self.offset(start)).into())
            }
            _ => (RelocTarget::Code, self.offset(label).into()),
        }
    }

    pub fn align(&mut self, align: Align, limit: u8) {
        self.align = self.align.max(align);
        self.add_fragment(FragmentKind::Padding { align, limit });
    }

    /// Inline assembly, whose comments start with `comment`, and whose labels lead to `exits`.
    pub(crate) fn text(&mut self, text: Vec<u8>, comment: &str, loc: Loc, exits: Vec<Label>) {
        if text.trim_ascii().is_empty() {
            return;
        }
        let only_alignment = alignment_only(&text, comment);
        if only_alignment != Some(Align::BYTE) {
            self.align(only_alignment.unwrap_or(Align::BYTE), u8::MAX);
        }
        let start = self.new_label();
        self.bind(start);
        if only_alignment.is_some() {
            let body = StatementBody::Remark(Arc::new(Assembled::empty(text)));
            self.statements.push(PendingStatement { start, loc, body, exits });
        } else {
            self.unwind(UnwindStep::Statement(self.statements.len() as u32));
            self.statements.push(PendingStatement { start, loc, body: StatementBody::Text(self.texts.len()), exits });
            self.add_fragment(FragmentKind::Text(self.texts.len() as u32));
            self.texts.push((text, loc));
        }
    }

    /// Turns all texts into code. Each starts at a multiple of the largest alignment that it asks for.
    pub(crate) fn assemble_texts(&mut self, assembler: Option<&dyn TextAssembler>) -> Result<(), Diagnostic> {
        let Some(&(_, loc)) = self.texts.first() else { return Ok(()) };
        let assembler =
            assembler.ok_or_else(|| Diagnostic::unsupported(loc, "without an assembler, inline assembly"))?;
        self.assembled = assembler.assemble(&self.texts)?;
        for index in 0..self.fragments.len() {
            if let FragmentKind::Text(number) = self.fragments[index].content {
                let align = self.assembled[number as usize].in_line().align;
                self.fragments[index - 1].content = FragmentKind::Padding { align, limit: u8::MAX };
                self.align = self.align.max(align);
            }
        }
        Ok(())
    }

    #[inline]
    fn add_fragment(&mut self, content: FragmentKind) {
        self.fragments.push(Fragment { raw: self.here(), raw_size: 1, content });
        self.bytes.push(0);
    }

    /// A relocation of the bytes that come next.
    #[inline]
    pub fn reloc(&mut self, kind: RelocKind, target: RelocTarget, addend: i64) {
        self.relocs.push(ChunkReloc { offset: self.here(), kind, target, addend });
    }

    #[inline]
    pub fn unwind(&mut self, step: UnwindStep) {
        self.unwind.push((self.here(), step));
    }

    /// The final offset of a label.
    #[inline]
    pub(crate) fn offset(&self, label: Label) -> u32 {
        let LabelPosition { raw, fragments_before } = self.labels[label.0 as usize];
        raw.wrapping_add_signed(self.growth[fragments_before as usize])
    }

    /// Turns rising raw offsets into final ones.
    pub(crate) fn settle<'a>(&self, offsets: impl Iterator<Item = &'a mut u32>) {
        let mut before = 0;
        for offset in offsets {
            before += self.fragments[before..].iter().take_while(|fragment| fragment.raw < *offset).count();
            *offset = offset.wrapping_add_signed(self.growth[before]);
        }
    }

    fn measure<F: BranchFormat>(&mut self) {
        let mut growth = 0;
        self.growth.clear();
        for fragment in &self.fragments {
            self.growth.push(growth);
            let start = fragment.raw.wrapping_add_signed(growth);
            let size = match fragment.content {
                FragmentKind::Branch { kind, is_long, .. } => F::size(kind, is_long),
                FragmentKind::Padding { align, limit } => {
                    let gap = start.wrapping_neg() % align.bytes() as u32;
                    if gap <= limit.into() { gap } else { 0 }
                }
                FragmentKind::Text(number) => self.assembled[number as usize].in_line().size as u32,
            };
            growth += size as i32 - fragment.raw_size as i32;
        }
        self.growth.push(growth);
    }

    fn distance(&self, fragment: usize, target: Label) -> i64 {
        i64::from(self.offset(target)) - i64::from(self.fragments[fragment].raw) - i64::from(self.growth[fragment])
    }

    /// Fills in the code, its relocations and its unwinding steps.
    pub(crate) fn finish<F: BranchFormat>(&mut self, out: &mut CompiledFunction) {
        for round in 0.. {
            self.measure::<F>();
            let mut has_grown = false;
            for index in 0..self.fragments.len() {
                if let FragmentKind::Branch { kind, target, is_long: false } = self.fragments[index].content
                    && (round >= MAX_ROUNDS
                        || self.crosses(index, target)
                        || !F::short_reaches(kind, self.distance(index, target)))
                {
                    self.fragments[index].content = FragmentKind::Branch { kind, target, is_long: true };
                    has_grown = true;
                }
            }
            if !has_grown {
                break;
            }
        }
        let code = &mut out.code.bytes;
        code.reserve_exact(self.bytes.len().wrapping_add_signed(self.growth[self.fragments.len()] as isize));
        out.code.relocs.clone_from(&self.relocs);
        self.settle(out.code.relocs.iter_mut().map(|reloc| &mut reloc.offset));
        let mut copied = 0;
        for (index, fragment) in self.fragments.iter().enumerate() {
            code.extend_from_slice(&self.bytes[copied..fragment.raw as usize]);
            copied = (fragment.raw + fragment.raw_size) as usize;
            match fragment.content {
                FragmentKind::Branch { kind, target, .. } if self.crosses(index, target) => {
                    let (kind, bias) = F::write_relocated(kind, code);
                    let (target, offset) = self.part_and_offset(target);
                    let field = code.len() as u32 - 4;
                    out.code.relocs.push(ChunkReloc { offset: field, kind, target, addend: offset + bias });
                }
                FragmentKind::Branch { kind, target, is_long } => {
                    F::write(kind, is_long, self.distance(index, target), code)
                }
                FragmentKind::Padding { .. } => {
                    F::write_padding((self.growth[index + 1] - self.growth[index] + 1) as usize, code)
                }
                FragmentKind::Text(number) => code.extend_from_slice(&self.assembled[number as usize].in_line().bytes),
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        out.code.align = self.align;
        if let Some(start) = self.cold_start {
            out.cold_start = Some(self.offset(start));
            out.code.relocs.sort_by_key(|reloc| reloc.offset);
        }
        for &PendingStatement { start, loc, ref body, ref exits } in &self.statements {
            let assembled = match body {
                StatementBody::Text(number) => &self.assembled[*number],
                StatementBody::Remark(remark) => remark,
            };
            let exits = exits.iter().map(|&exit| self.offset(exit)).collect();
            out.statements.push(Statement { offset: self.offset(start), loc, assembled: assembled.clone(), exits });
        }
        out.unwind.clone_from(&self.unwind);
        out.unwind.retain(|&(_, step)| match step {
            UnwindStep::Statement(index) => !out.statements[index as usize].assembled.frame_table.is_empty(),
            _ => true,
        });
        self.settle(out.unwind.iter_mut().map(|(offset, _)| offset));
    }
}
