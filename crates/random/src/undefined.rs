//! Memory of which some bytes are `undef` or poison. Only the others are ever observed, as whatever type.

use graver_ir::Type;

use crate::body::{Body, Val, list};

const WINDOW_SIZE: u32 = 32;
const ELEMENTS: [Type; 6] = [Type::I8, Type::I8, Type::I16, Type::I16, Type::I32, Type::I64];

/// A value, and a bit for each of its bytes that is defined.
#[derive(Clone)]
struct Partial {
    value: Val,
    defined: u64,
}

/// Some memory, and a bit for each of its bytes that is defined.
struct Window {
    start: Val,
    defined: u64,
}

/// The bits that stand for a run of bytes.
fn bytes(offset: u32, size: u32) -> u64 {
    ((1 << size) - 1) << offset
}

impl Window {
    fn is_defined(&self, offset: u32, size: u32) -> bool {
        bytes(offset, size) & !self.defined == 0
    }

    fn is_mixed(&self, offset: u32, size: u32) -> bool {
        bytes(offset, size) & self.defined != 0 && !self.is_defined(offset, size)
    }

    fn record_write(&mut self, offset: u32, size: u32, defined: u64) {
        self.defined = self.defined & !bytes(offset, size) | (defined << offset) & bytes(offset, size);
    }
}

impl Body<'_> {
    /// Stores, copies and loads within a few bytes: of a new object, or of a buffer that is mended afterwards.
    pub fn partly_defined_memory(&mut self) {
        // These may be loaded from the buffer, so they come first.
        let values: Vec<Partial> = (0..1 + self.below(3)).map(|_| self.partial()).collect();
        let is_private = self.one_in(2);
        let mut window = if is_private {
            Window { start: self.alloca(format_args!("[{WINDOW_SIZE} x i8], align 16")), defined: 0 }
        } else {
            let buffer = self.buffer();
            let (start, _) = self.address_in(&buffer, WINDOW_SIZE, 0);
            Window { start, defined: bytes(0, WINDOW_SIZE) }
        };
        for Partial { value, defined } in values {
            let size = value.leaf().store_size();
            let (address, offset) = self.part_of(&window, size);
            self.effect(format_args!("store {value}, {address}, align 1"));
            window.record_write(offset, size, defined);
            if self.one_in(3) {
                self.move_within(&mut window);
            }
            if self.one_in(2) {
                self.copy_out(&window);
            }
            if is_private && self.one_in(4) {
                self.statement(0);
            }
            for _ in 0..self.below(5) {
                self.read_back(&window);
            }
        }
        if !is_private {
            self.mend(&window);
        }
    }

    /// An address with room for `size` bytes, and its offset. Most are near the start.
    fn part_of(&mut self, window: &Window, size: u32) -> (Val, u32) {
        let step = if self.one_in(4) { 1 } else { size.min(8) };
        let reach = self.pick(&[0, 7, 7, 15]).min(WINDOW_SIZE - size);
        let offset = self.below(reach / step + 1) * step;
        (self.offset_by(&window.start, offset), offset)
    }

    fn move_within(&mut self, window: &mut Window) {
        let size = self.pick(&[2, 3, 4, 8, 8, 12, 16]);
        let (from, from_offset) = self.part_of(window, size);
        let (to, to_offset) = self.part_of(window, size);
        self.effect(format_args!("call void @llvm.memmove.p0.p0.i64({to}, {from}, i64 {size}, i1 false)"));
        window.record_write(to_offset, size, window.defined >> from_offset);
    }

    /// Copies a run of bytes of which only some are defined to a new object, and observes those.
    fn copy_out(&mut self, window: &Window) {
        let size = self.pick(&[2, 4, 8, 8, 12, 16]);
        let offsets: Vec<u32> = (0..=WINDOW_SIZE - size).filter(|&offset| window.is_mixed(offset, size)).collect();
        if offsets.is_empty() {
            return;
        }
        let offset = self.pick(&offsets);
        let from = self.offset_by(&window.start, offset);
        let mut copy = self.alloca(format_args!("[{size} x i8]"));
        self.effect(format_args!("call void @llvm.memcpy.p0.p0.i64({copy}, {from}, i64 {size}, i1 false)"));
        if self.one_in(2) {
            // An index that is not known keeps the copy in memory.
            let zero = self.opaque_zero();
            copy = emit!(self, Type::PTR, "getelementptr inbounds i8, {copy}, {zero}");
        }
        for position in 0..size {
            if window.is_defined(offset + position, 1) && !self.one_in(3) {
                let address = self.offset_by(&copy, position);
                let byte = self.get(&address, Type::I8);
                self.observe(&byte);
            }
        }
    }

    /// Loads some part, and observes those of its lanes that are defined. The others are shielded.
    fn read_back(&mut self, window: &Window) {
        let element = self.pick(&ELEMENTS);
        let ty = if self.one_in(3) { self.small_vector(element) } else { element };
        let (address, offset) = self.part_of(window, ty.store_size());
        let loaded = emit!(self, ty, "load {ty}, {address}, align 1");
        let size = element.store_size();
        for lane in 0..ty.lanes() {
            let mut value = loaded.clone();
            if ty.is_vector() {
                value = emit!(self, element, "extractelement {loaded}, i32 {lane}");
            }
            if window.is_defined(offset + lane * size, size) {
                self.observe(&value);
            } else if self.one_in(2) {
                let never = self.never();
                let shielded = self.select(&never, &value, &Val::splat(element, 1));
                self.observe(&shielded);
            }
        }
    }

    fn mend(&mut self, window: &Window) {
        let mut undefined = bytes(0, WINDOW_SIZE) & !window.defined;
        while undefined != 0 {
            let offset = undefined.trailing_zeros();
            let size = (undefined >> offset).trailing_ones();
            let address = self.offset_by(&window.start, offset);
            self.effect(format_args!("call void @llvm.memset.p0.i64({address}, i8 {offset}, i64 {size}, i1 false)"));
            undefined &= !bytes(offset, size);
        }
    }

    pub fn small_vector(&mut self, element: Type) -> Type {
        let size = self.pick(&[4, 8, 8, 16]);
        element.vector((size / element.store_size()).clamp(2, 8))
    }

    fn partial(&mut self) -> Partial {
        let element = self.pick(&ELEMENTS);
        let hole = self.pick(&["poison", "poison", "undef"]);
        match self.below(8) {
            0 => return Partial { value: Val::new(element, hole), defined: 0 },
            1 | 2 => return Partial { value: self.operand(element, 1), defined: u64::MAX },
            _ => {}
        }
        let ty = self.small_vector(element);
        let is_kept: Vec<bool> = (0..ty.lanes()).map(|_| !self.one_in(3)).collect();
        let mut value = self.with_holes(ty, &is_kept, hole);
        if self.one_in(4) {
            let op = self.pick(&["add", "xor", "mul", "or"]);
            let other = self.operand(ty, 0);
            value = self.binary(op, &value, &other);
        }
        let size = element.store_size();
        let kept_lanes = (0..ty.lanes()).filter(|&lane| is_kept[lane as usize]);
        Partial { value, defined: kept_lanes.map(|lane| bytes(lane * size, size)).sum() }
    }

    /// A vector of which only the lanes that are kept are defined.
    fn with_holes(&mut self, ty: Type, is_kept: &[bool], hole: &str) -> Val {
        let element = ty.element();
        match self.below(5) {
            0 => {
                let source = self.operand(ty, 1);
                let mask_type = ty.with_element(Type::I32);
                let mask = self.lanes_or(mask_type, is_kept, "poison", |body| body.below(ty.lanes()).to_string());
                emit!(self, ty, "shufflevector {source}, {ty} {hole}, {mask}")
            }
            1 => {
                let mut vector = Val::new(ty, hole);
                for lane in (0..is_kept.len()).filter(|&lane| is_kept[lane]) {
                    let scalar = self.operand(element, 0);
                    vector = emit!(self, ty, "insertelement {vector}, {scalar}, i32 {lane}");
                }
                vector
            }
            2 => {
                let source = self.operand(ty, 1);
                let amounts = self.lanes_or(ty, is_kept, "100", |body| body.below(ty.bits()).to_string());
                self.binary("shl", &source, &amounts)
            }
            _ => self.lanes_or(ty, is_kept, hole, |body| body.int_literal(ty.bits())),
        }
    }

    /// A constant that has `other` in the lanes that are not kept.
    pub fn lanes_or(&mut self, ty: Type, is_kept: &[bool], other: &str, kept: impl Fn(&mut Self) -> String) -> Val {
        let lanes = is_kept.iter().map(|&keeps| Val::new(ty.element(), if keeps { kept(self) } else { other.into() }));
        Val::new(ty, format!("<{}>", list(lanes)))
    }
}
