; Prints what operations give that clang has no builtin for, to be compared with LLVM's build.
@format = constant [6 x i8] c"%llx\0A\00"
@cell = global i64 0
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @twice to i64), i64 ptrtoint (ptr @relative to i64)) to i32)

declare i32 @printf(ptr, ...)

define void @show(i64 %value) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %value)
  ret void
}

define dso_local i64 @twice(i64 %value) {
  %sum = add i64 %value, %value
  ret i64 %sum
}

define void @show_cell() {
  %value = load i64, ptr @cell
  call void @show(i64 %value)
  ret void
}

define void @atomics(i64 %old, i64 %operand) noinline {
  %byte = trunc i64 %operand to i8
  %half = trunc i64 %operand to i16
  %word = trunc i64 %operand to i32
  %float = bitcast i32 %word to float
  store i64 %old, ptr @cell
  atomicrmw uinc_wrap ptr @cell, i8 %byte seq_cst
  call void @show_cell()
  store i64 %old, ptr @cell
  atomicrmw udec_wrap ptr @cell, i16 %half monotonic
  call void @show_cell()
  store i64 %old, ptr @cell
  atomicrmw usub_cond ptr @cell, i32 %word acquire
  call void @show_cell()
  store i64 %old, ptr @cell
  atomicrmw usub_sat ptr @cell, i64 %operand release
  call void @show_cell()
  store i64 %old, ptr @cell
  atomicrmw fmaximum ptr @cell, float %float monotonic
  call void @show_cell()
  store i64 %old, ptr @cell
  atomicrmw fminimum ptr @cell, float %float monotonic
  call void @show_cell()
  %product = call i64 @llvm.clmul.i64(i64 %old, i64 %operand)
  call void @show(i64 %product)
  ret void
}

define void @show_rounding() strictfp {
  %mode = call i32 @llvm.get.rounding() strictfp
  %wide = zext i32 %mode to i64
  call void @show(i64 %wide) strictfp
  ret void
}

define void @environment() strictfp {
  call void @llvm.set.rounding(i32 2) strictfp
  %environment = call i256 @llvm.get.fpenv.i256() strictfp
  call void @llvm.reset.fpenv() strictfp
  call void @show_rounding() strictfp
  call void @llvm.set.fpenv.i256(i256 %environment) strictfp
  call void @show_rounding() strictfp
  call void @llvm.set.rounding(i32 3) strictfp
  %modes = call i64 @llvm.get.fpmode.i64() strictfp
  call void @llvm.reset.fpmode() strictfp
  call void @show_rounding() strictfp
  call void @llvm.set.fpmode.i64(i64 %modes) strictfp
  call void @show_rounding() strictfp
  ret void
}

define internal i64 @inner(ptr nest %host, i64 %addend) {
  %value = load i64, ptr %host
  %sum = add i64 %value, %addend
  ret i64 %sum
}

declare void @llvm.init.trampoline(ptr, ptr, ptr)

define i32 @main() {
  call void @atomics(i64 0, i64 5)
  call void @atomics(i64 5, i64 5)
  call void @atomics(i64 6, i64 5)
  call void @atomics(i64 3, i64 u0x800000f5)
  call void @atomics(i64 u0x80000000, i64 0)
  call void @environment()

  %host = alloca i64
  store i64 40, ptr %host
  %code = alloca [32 x i8], align 16
  call void @llvm.init.trampoline(ptr %code, ptr @inner, ptr %host)
  %closure = call ptr @llvm.adjust.trampoline(ptr %code)
  %sum = call i64 %closure(i64 2)
  %function = call ptr @llvm.load.relative.i32(ptr @relative, i32 0)
  %doubled = call i64 %function(i64 %sum)
  %again = call i64 dso_local_equivalent @twice(i64 %doubled)
  call void @show(i64 %again)
  ret i32 0
}
