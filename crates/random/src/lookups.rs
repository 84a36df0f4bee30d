//! Switches that only choose among constants, which a pass may replace by arithmetic or by a table.

use graver_ir::Type;

use crate::body::{Body, Val};

/// What the cases of a switch give to one phi.
#[derive(Clone, Copy)]
enum Column {
    Numbers(Type),
    /// Each case adds `step` to the number of the one before it.
    Progression {
        ty: Type,
        step: i32,
    },
    /// Addresses of `i64` variables.
    Variables {
        /// How many in four are thread-local.
        thread_local_share: u32,
    },
}

impl Column {
    fn ty(self) -> Type {
        match self {
            Column::Numbers(ty) | Column::Progression { ty, .. } => ty,
            Column::Variables { .. } => Type::PTR,
        }
    }
}

impl Body<'_> {
    /// Takes several keys in turn, so that most cases and the default are reached.
    pub fn lookups(&mut self) {
        let first = self.masked(Type::I32, 3, 0);
        let rounds = Val::splat(Type::I32, 3 + self.below(8));
        self.repeat(&rounds, |body, index| {
            let position = body.binary("add", &first, index);
            body.lookup(&position);
        });
    }

    fn lookup(&mut self, position: &Val) {
        let key_type = self.pick(&[Type::I8, Type::I32, Type::I32, Type::I64]);
        let least = self.pick(&[0, 0, 1, -3, 100]);
        let key = self.resize("zext", position, key_type);
        let key = self.binary("add", &key, &Val::splat(key_type, least - 1));
        let columns: Vec<Column> = (0..1 + self.below(2)).map(|_| self.column()).collect();
        let mut phis: Vec<_> = columns.iter().map(|column| self.open_phi(column.ty())).collect();

        let [default, join] = ["default", "chosen"].map(|name| self.fresh(name));
        let mut arms = vec![default.clone()];
        let mut cases = String::new();
        let mut number = least;
        for _ in 0..3 + self.below(6) {
            let arm = self.fresh("case");
            cases += &format!(" {key_type} {number}, label %{arm}");
            arms.push(arm);
            number += self.pick(&[1, 1, 1, 1, 1, 2]);
        }
        self.effect(format_args!("switch {key}, label %{default} [{cases} ]"));
        for (row, arm) in (0..).zip(&arms) {
            self.start_block(arm);
            for (&column, phi) in columns.iter().zip(&mut phis) {
                let entry = self.entry(column, row);
                self.arrive(phi, &entry);
            }
            self.effect(format_args!("br label %{join}"));
        }

        self.start_block(&join);
        let results: Vec<Val> = phis.into_iter().map(|phi| self.finish_phi(phi)).collect();
        for mut result in results {
            if result.leaf().is_ptr() {
                let checksum = self.checksum.clone();
                let held = self.get(&result, Type::I64);
                self.set(&result, &checksum);
                result = held;
            }
            self.observe(&result);
        }
    }

    fn column(&mut self) -> Column {
        match self.below(5) {
            0 | 1 => Column::Numbers(self.palette.leaf(self.random)),
            2 => Column::Progression {
                ty: self.pick(&[Type::I8, Type::I32, Type::I64]),
                step: self.pick(&[1, -1, 3, 14]),
            },
            _ => Column::Variables { thread_local_share: self.pick(&[0, 2, 4, 4]) },
        }
    }

    fn entry(&mut self, column: Column, row: i32) -> Val {
        match column {
            Column::Numbers(ty) => self.constant(ty),
            Column::Progression { ty, step } => Val::splat(ty, row * step),
            Column::Variables { thread_local_share } => {
                let linkage = self.pick(&["", "internal "]);
                let is_thread_local = self.below(4) < thread_local_share;
                let storage = if is_thread_local { "thread_local " } else { "" };
                let first = self.constant(Type::I64);
                let name = self.shared.variable(&format!("{linkage}{storage}global {first}"));
                if is_thread_local {
                    return emit!(self, Type::PTR, "call ptr @llvm.threadlocal.address.p0(ptr {name})");
                }
                Val::new(Type::PTR, name)
            }
        }
    }
}
