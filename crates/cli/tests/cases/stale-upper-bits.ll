; What a register holds above a narrow value, from a truncation or a carry, must never be seen.
%Row = type { ptr, i64, i64, i64 }
@text = global [4 x i8] c"abcd"

define i64 @shift(i64 %a, i64 %b) {
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  %s = add i8 %x, %y
  %v = lshr i8 %s, 3
  %r = zext i8 %v to i64
  ret i64 %r
}

define i64 @signed_shift(i64 %a, i64 %b) {
  %x = trunc i64 %a to i16
  %y = trunc i64 %b to i16
  %s = add i16 %x, %y
  %v = ashr i16 %s, 5
  %r = sext i16 %v to i64
  ret i64 %r
}

define i64 @divide(i64 %a, i64 %b) {
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  %s = add i8 %x, %y
  %v = udiv i8 %s, %y
  %r = zext i8 %v to i64
  ret i64 %r
}

define i64 @signed_divide(i64 %a, i64 %b) {
  %x = trunc i64 %a to i24
  %y = trunc i64 %b to i24
  %s = add i24 %x, %y
  %v = sdiv i24 %x, %s
  %r = sext i24 %v to i64
  ret i64 %r
}

define i64 @compare(i64 %a, i64 %b) {
  %x = trunc i64 %a to i16
  %y = trunc i64 %b to i16
  %s = add i16 %x, %y
  %c = icmp ult i16 %s, %x
  %v = zext i1 %c to i16
  %r = zext i16 %v to i64
  ret i64 %r
}

define i64 @leading(i64 %a, i64 %b) {
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  %s = add i8 %x, %y
  %v = call i8 @llvm.ctlz.i8(i8 %s, i1 false)
  %r = zext i8 %v to i64
  ret i64 %r
}

define i64 @population(i64 %a, i64 %b) {
  %x = trunc i64 %a to i16
  %y = trunc i64 %b to i16
  %s = add i16 %x, %y
  %v = call i16 @llvm.ctpop.i16(i16 %s)
  %r = zext i16 %v to i64
  ret i64 %r
}

define i64 @least(i64 %a, i64 %b) {
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  %s = add i8 %x, %y
  %v = call i8 @llvm.umin.i8(i8 %s, i8 %x)
  %r = zext i8 %v to i64
  ret i64 %r
}

define i64 @to_float(i64 %a, i64 %b) {
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  %s = add i32 %x, %y
  %d = uitofp i32 %s to double
  %half = fmul double %d, 0.5
  %v = fptoui double %half to i32
  %r = zext i32 %v to i64
  ret i64 %r
}

define i64 @bit(i64 %a, i64 %b) {
  %c = trunc i64 %a to i1
  %r = select i1 %c, i64 %a, i64 %b
  ret i64 %r
}

define i64 @index(i64 %a, i64 %b) {
  %i = trunc i64 %a to i8
  %p = getelementptr i8, ptr getelementptr (i8, ptr @text, i64 2), i8 %i
  %v = load i8, ptr %p
  %r = zext i8 %v to i64
  ret i64 %r
}

define i64 @cases(i64 %a, i64 %b) {
  %x = trunc i64 %a to i8
  switch i8 %x, label %other [i8 0, label %zero i8 1, label %one i8 2, label %two i8 3, label %zero i8 4, label %two]
zero:
  ret i64 %a
one:
  ret i64 %b
two:
  ret i64 2
other:
  ret i64 9
}

@rows = global [25 x %Row] [
  %Row { ptr @shift, i64 -9141386507638288913, i64 -1089357896855742841, i64 14 },
  %Row { ptr @shift, i64 -1, i64 8574853690513424389, i64 0 },
  %Row { ptr @signed_shift, i64 -9141386507638288913, i64 -1089357896855742841, i64 803 },
  %Row { ptr @signed_shift, i64 -1, i64 8574853690513424389, i64 0 },
  %Row { ptr @divide, i64 -9141386507638288913, i64 -1089357896855742841, i64 0 },
  %Row { ptr @divide, i64 -1, i64 8574853690513424389, i64 0 },
  %Row { ptr @signed_divide, i64 -9141386507638288913, i64 -1089357896855742841, i64 -1 },
  %Row { ptr @signed_divide, i64 -1, i64 8574853690513424389, i64 0 },
  %Row { ptr @compare, i64 -9141386507638288913, i64 -1089357896855742841, i64 1 },
  %Row { ptr @compare, i64 -1, i64 8574853690513424389, i64 1 },
  %Row { ptr @leading, i64 -9141386507638288913, i64 -1089357896855742841, i64 1 },
  %Row { ptr @leading, i64 -1, i64 8574853690513424389, i64 5 },
  %Row { ptr @population, i64 -9141386507638288913, i64 -1089357896855742841, i64 8 },
  %Row { ptr @population, i64 -1, i64 8574853690513424389, i64 1 },
  %Row { ptr @least, i64 -9141386507638288913, i64 -1089357896855742841, i64 118 },
  %Row { ptr @least, i64 -1, i64 8574853690513424389, i64 4 },
  %Row { ptr @to_float, i64 -9141386507638288913, i64 -1089357896855742841, i64 522760763 },
  %Row { ptr @to_float, i64 -1, i64 8574853690513424389, i64 2 },
  %Row { ptr @bit, i64 254, i64 1, i64 1 },
  %Row { ptr @bit, i64 3, i64 0, i64 3 },
  %Row { ptr @index, i64 511, i64 0, i64 98 },
  %Row { ptr @index, i64 -255, i64 0, i64 100 },
  %Row { ptr @cases, i64 4294967297, i64 7, i64 7 },
  %Row { ptr @cases, i64 772, i64 7, i64 2 },
  %Row { ptr @cases, i64 261, i64 7, i64 9 }
]

define i32 @main() {
entry:
  br label %check
check:
  %i = phi i32 [0, %entry], [%number, %next]
  %number = add i32 %i, 1
  %place = getelementptr %Row, ptr @rows, i32 %i
  %row = load volatile %Row, ptr %place
  %f = extractvalue %Row %row, 0
  %a = extractvalue %Row %row, 1
  %b = extractvalue %Row %row, 2
  %want = extractvalue %Row %row, 3
  %got = call i64 %f(i64 %a, i64 %b)
  %is.right = icmp eq i64 %got, %want
  br i1 %is.right, label %next, label %done
next:
  %more = icmp ult i32 %number, 25
  br i1 %more, label %check, label %done
done:
  %status = phi i32 [%number, %check], [0, %next]
  ret i32 %status
}
