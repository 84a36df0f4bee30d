//! Straight runs of accesses to neighbouring slots, which a target may pair, between others that overlap them unseen.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::places::TypedPlace;

const SLOTS: u32 = 4;

impl Body<'_> {
    pub fn neighbouring_accesses(&mut self) {
        let ty = self.pick(&[Type::I32, Type::I64, Type::I64, Type::F32, Type::F64, Type::I32.vector(4)]);
        let size = ty.store_size();
        let buffer = self.buffer();
        let row = self.place_in(&buffer, Type::I8.vector(SLOTS * size));
        let twin = self.twin(&row);
        // These may take calls or volatile loads, which would end the run.
        let values = [(); 3].map(|()| {
            let value = self.operand(ty, 1);
            self.without_nan(value)
        });
        let mut loaded: Vec<Val> = Vec::new();
        let mut is_writing = self.one_in(2);
        for _ in 0..4 + self.below(10) {
            is_writing ^= self.one_in(4);
            let is_stray = self.one_in(4);
            let offset = if is_stray { self.below(2 * SLOTS - 1) * size / 2 } else { self.below(SLOTS) * size };
            let start = if is_stray && !self.one_in(4) { &twin } else { &row };
            let address = self.offset_by(&start.address, offset);
            let alignment = row.alignment.min(if is_stray { size / 2 } else { size });
            let slot = TypedPlace { address, ty, alignment, ..row.clone() };
            if is_writing == is_stray {
                loaded.push(self.read(&slot));
            } else {
                let value = if loaded.is_empty() || self.one_in(2) { self.pick(&values) } else { self.pick(&loaded) };
                self.write(&slot, &value);
            }
        }
        for value in &loaded {
            self.observe(value);
        }
        let words = emit!(self, Type::I64.vector(2), "load <2 x i64>, {}, align 1", twin.address);
        self.observe(&words);
    }
}
