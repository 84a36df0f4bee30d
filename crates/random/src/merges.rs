//! Phis that are only tested, to which a switch may have several edges.

use graver_ir::Type;

use crate::body::{Body, Val};

impl Body<'_> {
    pub fn tested_merge(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I32, Type::I64]);
        let merged = self.merge(ty, |body| {
            if body.one_in(2) { Val::splat(ty, body.pick(&[0, 1, 7, -1])) } else { body.extended_value(ty) }
        });
        let bound = Val::splat(ty, self.pick(&[0, 0, 0, 1, 7]));
        let test = self.pick(&["icmp eq", "icmp eq", "icmp ne", "icmp ult", "icmp sgt"]);
        let answer = self.compare(test, &merged, &bound);
        if self.one_in(2) { self.observe(&answer) } else { self.observe_unless(&answer, &bound) }
    }

    /// A condition or a byte, in a type that is no narrower.
    pub fn extended_value(&mut self, ty: Type) -> Val {
        let narrow = self.pick(&[Type::I1, Type::I1, Type::I8]);
        let value = self.value(narrow, 1);
        let extension = self.pick(&["zext", "zext", "sext"]);
        self.cast(extension, &value, ty)
    }

    /// A phi after a switch, of which some cases have a block of their own and some lead straight to the phi.
    pub fn merge(&mut self, ty: Type, mut incoming: impl FnMut(&mut Self) -> Val) -> Val {
        let key = self.masked(Type::I32, 7, 1);
        let direct = incoming(self);
        let join = self.fresh("join");
        let arms: Vec<String> = (0..=self.below(2)).map(|_| self.fresh("case")).collect();
        let mut targets = arms.clone();
        let mut phi = self.open_phi(ty);
        for _ in 0..=self.below(3) {
            let position = self.below(targets.len() as u32 + 1) as usize;
            targets.insert(position, join.clone());
            self.arrive(&mut phi, &direct);
        }
        let step = self.pick(&[1, 2, 3]);
        let case = |(index, target): (u32, &String)| format!(" i32 {}, label %{target}", index * step);
        let cases: String = (0..).zip(&targets[1..]).map(case).collect();
        self.effect(format_args!("switch {key}, label %{} [{cases} ]", targets[0]));
        for arm in &arms {
            self.aside(arm, |body| {
                if !body.one_in(4) {
                    // An effect keeps the block.
                    body.effect("store volatile i64 0, ptr @zero");
                }
                let value = incoming(body);
                body.arrive(&mut phi, &value);
                body.effect(format_args!("br label %{join}"));
            });
        }
        self.start_block(&join);
        self.finish_phi(phi)
    }
}
