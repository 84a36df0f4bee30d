//! One long block of operations that each need a branch, which splits it.

use super::{alone, each};

pub fn square_roots(n: usize) -> [String; 2] {
    let step = "%sum# = fadd double %v#, #.0\n%v^ = call double @sqrt(double %sum#)";
    let end = format!("%bits = bitcast double %v{n} to i64\nret i64 %bits\n");
    [format!("%v0 = uitofp i64 %x to double\n{}{end}", each(n, step)), "declare double @sqrt(double)\n".to_owned()]
}

pub fn atomic_loops(n: usize) -> [String; 2] {
    let step = "%v^ = atomicrmw nand ptr @sum, i64 %v# seq_cst";
    alone(format!("%v0 = or i64 %x, 1\n{}ret i64 %v{n}\n", each(n, step)))
}

pub fn masked_loads(n: usize) -> [String; 2] {
    let start = "%bits = trunc i64 %x to i2\n%mask = bitcast i2 %bits to <2 x i1>\n%v0 = bitcast i64 %x to <2 x i32>";
    let step = "%v^ = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr align 4 @sum, <2 x i1> %mask, <2 x i32> %v#)";
    alone(format!("{start}\n{}%last = bitcast <2 x i32> %v{n} to i64\nret i64 %last\n", each(n, step)))
}

pub fn wide_divisions(n: usize) -> [String; 2] {
    let step = "%divisor# = or i192 %v#, #1\n%v^ = udiv i192 -1, %divisor#";
    alone(format!("%v0 = zext i64 %x to i192\n{}%last = trunc i192 %v{n} to i64\nret i64 %last\n", each(n, step)))
}
